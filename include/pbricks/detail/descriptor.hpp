// Builds the KernelInfo of a kernel type.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "pbricks/detail/fold.hpp"
#include "pbricks/detail/launch.hpp"
#include "pbricks/detail/signature.hpp"

// A kernel type may be used both in files built with the plugin and in files built without. The tag
// gives their functions different names, so the linker cannot drop the copy that has the IR.
#ifdef PBRICKS_PLUGIN
#define PBRICKS_BUILD_TAG [[gnu::abi_tag("pbricks_ir")]]
#else
#define PBRICKS_BUILD_TAG
#endif

namespace pbricks::detail {

template <class P>
constexpr const char* Signature() {
  return __PRETTY_FUNCTION__;
}

template <class T>
T LoadUnaligned(const void* address) {
  struct Bytes {
    unsigned char bytes[sizeof(T)];  // NOLINT(*-avoid-c-arrays)
  };
  Bytes copy{};
  __builtin_memcpy(&copy, address, sizeof(T));
  if constexpr (std::is_trivially_copyable_v<T>) {
    return std::bit_cast<T>(copy);
  } else {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &copy, sizeof(T));
    return value;
  }
}

template <class T>
void StoreUnaligned(void* address, const T& value) {
  __builtin_memcpy(address, __builtin_addressof(value), sizeof(T));
}

template <class P>
struct Reducer {
  static constexpr decltype(ParameterInfo::join) kJoin = nullptr;
  static constexpr decltype(ParameterInfo::identity) kIdentity = nullptr;
};

template <class T, class Given>
struct Reducer<Reduce<T, Given>> {
  using Op = OperatorOf<T, Given>;

  static constexpr auto kJoin = +[](void* running, const void* value, [[maybe_unused]] Combiner combiner) {
    if constexpr (std::is_void_v<Op>) {
      using Number = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
      StoreUnaligned(running, Join(combiner, LoadUnaligned<Number>(running), LoadUnaligned<Number>(value)));
    } else {
      StoreUnaligned<T>(running, Op{}(LoadUnaligned<T>(running), LoadUnaligned<T>(value)));
    }
  };
  static constexpr auto kIdentity = +[]([[maybe_unused]] void* value) {
    if constexpr (!std::is_void_v<Op>) StoreUnaligned<T>(value, Op::Identity());
  };
};

template <class... Params>
inline constexpr ParameterInfo kParameterInfos[] = {  // NOLINT(*-avoid-c-arrays)
    {kKindOf<Params>, sizeof(typename ParameterTraits<Params>::Element),
     alignof(typename ParameterTraits<Params>::Element), Signature<Params>(), Reducer<Params>::kJoin,
     Reducer<Params>::kIdentity}...};

template <class P>
constexpr DescribeMembers WrittenMembers() {
  if constexpr (kKindOf<P> == ParameterKind::kOutput || kKindOf<P> == ParameterKind::kScatter) {
    return &DescribeMembersOf<typename ParameterTraits<P>::Element>;
  } else {
    return nullptr;
  }
}

template <class... Params>
inline constexpr DescribeMembers kWrittenMembers[] = {
    WrittenMembers<Params>()...};  // NOLINT(*-avoid-c-arrays)

/// Tells the library which element was running when an exception passes.
class ElementNote {
 public:
  ElementNote(Context* outer, const Context* running) : outer_(outer), running_(running) {}
  ElementNote(const ElementNote&) = delete;
  ElementNote& operator=(const ElementNote&) = delete;
  ~ElementNote() { outer_->index = running_->index; }

 private:
  Context* outer_;
  const Context* running_;
};

/// While it lives, a parameter's running value is a local variable, if it is a built-in reduction.
template <std::size_t Parameter, class P>
struct LocalValue {
  explicit LocalValue(Binding& /*binding*/) {}
};

template <std::size_t Parameter, BuiltInNumber T>
class LocalValue<Parameter, Reduce<T>> {
 public:
  explicit LocalValue(Binding& binding) : outer_(static_cast<NativeReduction*>(binding.data)), own_(*outer_) {
    binding.data = &own_;
  }
  LocalValue(const LocalValue&) = delete;
  LocalValue& operator=(const LocalValue&) = delete;
  ~LocalValue() { *outer_ = own_; }

 private:
  NativeReduction* outer_;
  NativeReduction own_;
};

template <class Indices, class... Params>
struct LocalValues;

template <std::size_t... Indices, class... Params>
struct LocalValues<std::index_sequence<Indices...>, Params...> : LocalValue<Indices, Params>... {
  explicit LocalValues(Binding* bindings) : LocalValue<Indices, Params>(bindings[Indices])... {}
};

/// A RangeEntry. The kernel's stores cannot alias local copies, so these stay in registers.
template <class Kernel, class... Params>
void RunRange(const void* kernel, Context* outer, std::int64_t end) {
  Binding bindings[sizeof...(Params) + 1];  // NOLINT(*-avoid-c-arrays)
  __builtin_memcpy(bindings, outer->bindings + kDomain, sizeof(bindings));
  Context context = *outer;
  context.bindings = bindings - kDomain;
  const ElementNote note(outer, &context);
  // The items of a group take turns at each barrier, so they must share their running values.
  constexpr bool kTakesTurns = ((kKindOf<Params> == ParameterKind::kGroupItem) || ...);
  using Values =
      LocalValues<std::index_sequence_for<Params...>, std::conditional_t<kTakesTurns, void, Params>...>;
  [[maybe_unused]] Values values(bindings - kDomain);
  const std::int64_t width = bindings[0].measures[0];
  const std::int64_t height = bindings[0].measures[1];
  while (context.index < end) {
    const std::int64_t row_end = context.index + (width - context.position[0]);
    for (const std::int64_t stop = row_end < end ? row_end : end; context.index < stop; ++context.index) {
      KernelEntry<Kernel, Params...>::Run(kernel, &context);
      ++context.position[0];
    }
    context.position[0] = 0;
    if (++context.position[1] == height) {
      context.position[1] = 0;
      ++context.position[2];
    }
  }
}

template <class Kernel, class... Params>
PBRICKS_BUILD_TAG const StoredKernel* DescribeKernel() {
  return primitive::Describe(&KernelEntry<Kernel, Params...>::Run);
}

template <class P>
PBRICKS_BUILD_TAG const StoredKernel* DescribeFoldOf() {
  if constexpr (kKindOf<P> == ParameterKind::kCustomReduce) {
    using T = typename ParameterTraits<P>::Element;
    using Bytes = ScatterStream<unsigned char>;
    return DescribeKernel<Fold<Reducer<P>, sizeof(T), alignof(T)>, GroupItem, Bytes,
                          GatherStream<std::int64_t>, FoldPlan, Bytes>();
  } else {
    return nullptr;
  }
}

template <class... Params>
PBRICKS_BUILD_TAG const StoredKernel* DescribeFold(int parameter) {
  const StoredKernel* fold = nullptr;
  ((parameter-- == 0 ? void(fold = DescribeFoldOf<Params>()) : void()), ...);
  return fold;
}

template <class Kernel, class... Params>
PBRICKS_BUILD_TAG const KernelInfo* InfoOf(ParameterList<Params...> /*parameters*/) {
  static constexpr KernelInfo kInfo{kAbiVersion,
                                    sizeof...(Params),
                                    kParameterInfos<Params...>,
                                    &RunRange<Kernel, Params...>,
                                    true,
                                    &DescribeKernel<Kernel, Params...>,
                                    &ReadOptions,
                                    &DescribeFold<Params...>,
                                    kWrittenMembers<Params...>};
  return &kInfo;
}

template <class Kernel>
const KernelInfo* InfoOf(Refused /*parameters*/) {
  return nullptr;
}

}  // namespace pbricks::detail
