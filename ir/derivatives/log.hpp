#pragma once

#include "ir/derivatives/loop_plans.hpp"

namespace pbricks::ir::derivatives {

/// The values that the trips of loops leave for their reversal. Each loop has a stack of records.
class Log {
 public:
  struct Record {
    Label loop = -1;
    Reg number = kNoReg;
  };

  explicit Log(Draft& draft) : draft_(draft) {}

  Record Push(Builder& builder, Label loop);
  Record Pop(Builder& builder, Label loop);
  /// `name` is the original's register. Keeping what is never recalled costs nothing.
  void Keep(Builder& builder, Record record, Reg name, Reg value);
  Reg Recall(Builder& builder, Record record, Reg name);

  /// Once the body is complete: gives the records their memory, and plans the count that it may need.
  void LayOut(const Primal& primal, const std::map<Label, LoopPlan>& loops, Derivative& derivative);

 private:
  struct Column {
    Label loop;
    Type type;
  };

  int HeightOf(Label loop);
  int ColumnOf(Record record, Reg name);
  void MoveToStream(Derivative& derivative);

  Draft& draft_;
  std::map<Label, int> heights_;            ///< A private object for each stack's height.
  std::map<Reg, int> objects_;              ///< By name. Until LayOut, an offset is a record's number.
  std::map<std::int64_t, Column> columns_;  ///< By object.
};

}  // namespace pbricks::ir::derivatives
