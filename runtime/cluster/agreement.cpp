#include "runtime/cluster/agreement.hpp"

#include <algorithm>
#include <numeric>

#include "pbricks/cluster/file_error.hpp"
#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/support/bytes.hpp"

namespace pbricks::runtime {
namespace {

/// Ranks that disagree on everything still agree on this size, and most records fit it.
constexpr std::int64_t kSlotBytes = 192;

enum class Failure : std::uint8_t {
  kNone,
  kArgument,
  kFile,
  kProvider,
  kKernel,
  kDevice,
  kCancelled,
  kGradient,
  kOther
};

/// Bruck's algorithm: what a rank knows doubles in each round. `sizes` has each rank's.
std::vector<std::string> AllGather(detail::Transport& transport, std::string own,
                                   std::vector<std::int64_t> sizes) {
  const int ranks = transport.Size();
  const int rank = transport.Rank();
  std::ranges::rotate(sizes, sizes.begin() + rank);
  std::vector<std::int64_t> starts(ranks + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  own.resize(starts.back());
  for (int known = 1; known < ranks; known *= 2) {
    const int count = std::min(known, ranks - known);
    transport.Receive((rank + known) % ranks, own.data() + starts[known],
                      starts[known + count] - starts[known]);
    transport.Send((rank + ranks - known) % ranks, own.data(), starts[count]);
    transport.Wait();
  }
  std::vector<std::string> all(ranks);
  for (int step = 0; step < ranks; ++step) all[(rank + step) % ranks] = own.substr(starts[step], sizes[step]);
  return all;
}

std::vector<std::string> AllGather(detail::Transport& transport, const std::string& own) {
  std::string slot;
  PutText(slot, own);
  slot.resize(kSlotBytes);
  std::vector<std::string> all = AllGather(transport, slot, std::vector(transport.Size(), kSlotBytes));
  std::vector<std::int64_t> sizes;
  bool all_fit = true;
  for (std::string& record : all) {
    std::string_view bytes = record;
    sizes.push_back(Take<std::uint32_t>(bytes));
    all_fit = all_fit && sizes.back() <= std::ssize(bytes);
    record = std::string(bytes.substr(0, sizes.back()));
  }
  return all_fit ? all : AllGather(transport, own, sizes);
}

std::string Encode(const std::exception_ptr& error) {
  const auto encode = [](Failure failure, std::string_view message, std::int64_t index = 0) {
    std::string bytes;
    Put(bytes, failure, index);
    return bytes.append(message);
  };
  try {
    std::rethrow_exception(error);
  } catch (const FileError& failure) {
    return encode(Failure::kFile, failure.what());
  } catch (const ArgumentError& failure) {
    return encode(Failure::kArgument, failure.what());
  } catch (const ProviderError& failure) {
    return encode(Failure::kProvider, failure.what());
  } catch (const KernelError& failure) {
    return encode(Failure::kKernel, failure.what(), failure.Index());
  } catch (const DeviceError& failure) {
    return encode(Failure::kDevice, failure.what());
  } catch (const Cancelled& failure) {
    return encode(Failure::kCancelled, failure.what());
  } catch (const GradientError& failure) {
    return encode(Failure::kGradient, failure.what());
  } catch (const std::bad_alloc&) {
    return encode(Failure::kProvider, "the host has run out of memory");
  } catch (const std::exception& failure) {
    return encode(Failure::kOther, failure.what());
  } catch (...) {
    return encode(Failure::kOther, "an exception of an unknown type");
  }
}

[[noreturn]] void Throw(std::string_view bytes, const std::string& prefix) {
  const auto failure = Take<Failure>(bytes);
  const auto index = Take<std::int64_t>(bytes);
  const std::string message = prefix + std::string(bytes);
  switch (failure) {
    case Failure::kArgument: throw ArgumentError(message);
    case Failure::kFile: throw FileError(message);
    case Failure::kProvider: throw ProviderError(message);
    case Failure::kKernel: throw KernelError(message, index);
    case Failure::kDevice: throw DeviceError(message);
    case Failure::kCancelled: throw Cancelled(message);
    case Failure::kGradient: throw GradientError(message);
    default: throw Error(message);
  }
}

/// FNV-1a, which is the same in every build.
std::uint64_t Hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

}  // namespace

std::vector<std::string> Agreement::Meet(const std::string& operation, const std::string& payload) {
  std::string own;
  Put(own, Hash(operation));
  PutText(own, error_ ? Encode(error_) : "");
  std::vector<std::string> records = AllGather(transport_, own + payload);
  std::vector<std::string> errors;
  bool agree = true;
  for (std::string& record : records) {
    std::string_view bytes = record;
    agree = Take<std::uint64_t>(bytes) == Hash(operation) && agree;
    errors.emplace_back(TakeText(bytes));
    record = std::string(bytes);
  }
  const auto failed = std::ranges::find_if_not(errors, &std::string::empty);
  if (failed != errors.end()) {
    const bool is_everywhere = std::ranges::count(errors, *failed) == std::ssize(errors);
    Throw(*failed, is_everywhere ? "" : "rank " + std::to_string(failed - errors.begin()) + ": ");
  }
  if (agree) return records;
  const std::vector<std::string> operations = AllGather(transport_, operation);
  const auto other = std::ranges::adjacent_find(operations, std::not_equal_to()) + 1;
  throw ArgumentError("the ranks disagree: rank 0 " + operations[0] + ", but rank " +
                      std::to_string(other - operations.begin()) + ' ' + *other);
}

}  // namespace pbricks::runtime

namespace pbricks::detail {

void RunAndAgree(Transport& transport, const std::string& operation, const std::function<void()>& action) {
  runtime::Agreement agreement(transport);
  agreement.Try(action);
  agreement.Meet(operation);
}

}  // namespace pbricks::detail
