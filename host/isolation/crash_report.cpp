#include "isolation/crash_report.hpp"

#include "core/message_names.hpp"
#include "core/router.hpp"
#include "isolation/wire.hpp"

namespace molt::host {

std::string describe_crash(const Death& death, const std::string& module, const Router& router,
                           const MessageNames& message_names) {
  if (!death.culprit) return fmt::format("the process of {} crashed: {}", module, death.cause);
  const Activity& activity = *death.culprit;
  std::vector<std::string> doing;
  if (activity.step != nullptr) doing.emplace_back(activity.step);
  if (activity.message != 0 || doing.empty()) doing.push_back(message_names.of(activity.message));
  return fmt::format("{} crashed in {}: {}", router.label(activity.service), fmt::join(doing, " of "), death.cause);
}

std::vector<Frame> locate_frames(std::vector<Frame> stack, const BuildFile& file) {
  const std::string module_in_child = fmt::format("/proc/self/fd/{}", wire::module_file);
  const auto outermost =
      std::find_if(stack.rbegin(), stack.rend(), [&](const Frame& frame) { return frame.path == module_in_child; });
  if (outermost != stack.rend()) stack.erase(outermost.base(), stack.end());
  for (Frame& frame : stack) {
    if (frame.path == module_in_child) {
      frame = {fmt::format("/proc/{}/fd/{}", getpid(), file.descriptor.get()), file.name + ".so", frame.offset};
    } else if (frame.path.empty()) {
      frame = {fmt::format("/proc/{}/exe", getpid()), "molt", frame.offset};
    } else {
      frame.name = std::filesystem::path(frame.path).filename();
    }
  }
  return stack;
}

}  // namespace molt::host
