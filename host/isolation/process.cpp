#include "isolation/process.hpp"

#include "loader/probe.hpp"
#include "schema/words.hpp"

namespace molt::host {
namespace {

/// A handler that takes longer no longer keeps a worker from other services.
constexpr Nanos slow_after = nanos(std::chrono::milliseconds(2));
/// What the node keeps of a host call besides its bytes, roughly.
constexpr std::size_t cost_of_frame = 128;

}  // namespace

// The keeper's thread

void Process::run(const std::string& module, int module_file) {
  const Nanos began = read_clock(CLOCK_MONOTONIC);
  Death death = settle(keeper_.run(module, module_file, std::max(Probe::patience, owner_->hang_after()), [&] {
    add_start_cost(read_clock(CLOCK_MONOTONIC) - began);
    const std::lock_guard guard(mutex_);
    stage_ = std::max(stage_, Stage::running);
    changed_.notify_all();
  }));
  publish(std::move(death), read_clock(CLOCK_MONOTONIC) - began);
}

void Process::publish(Death death, Nanos life) {
  owner_->on_death(*this, death, {life, start_cost_, messages_, death.culprit && death.culprit->is_request});

  std::unique_lock lock(mutex_);
  death_ = std::move(death);
  is_dead_.store(true, std::memory_order_release);
  const std::vector<ServiceId> services(services_.begin(), services_.end());
  lock.unlock();
  for (const ServiceId service : services) owner_->wake(service);

  lock.lock();
  stage_ = Stage::gone;
  for (Line& line : lines_) line.lane.interrupt();
  changed_.notify_all();
}

Death Process::settle(Keeper::Verdict verdict) {
  Death& death = verdict.death;
  const std::lock_guard guard(mutex_);
  stage_ = Stage::dying;
  std::optional<Activity> latest;
  for (const Line& line : lines_) {
    if (!line.activity) continue;
    latest = line.activity;
    death.running.push_back(line.activity->service);
    if (verdict.lane == line.number) death.culprit = line.activity;
  }
  if (verdict.has_exited && death.running.size() == 1) death.culprit = latest;
  return std::move(death);
}

// Any thread

void Process::kill(const std::string& cause) {
  const std::lock_guard guard(mutex_);
  stage_ = std::max(stage_, Stage::dying);
  keeper_.kill({{cause, false}});
}

void Process::add_instance(ServiceId service) {
  const std::lock_guard guard(mutex_);
  services_.insert(service);
}

void Process::remove_instance(ServiceId service) {
  const std::lock_guard guard(mutex_);
  services_.erase(services_.find(service));
}

bool Process::add_line() try {
  const Descriptor memory = Lane::make_memory();
  Line& line = lines_.emplace_back(memory, static_cast<std::uint32_t>(lines_.size()));
  if (!keeper_.open_lane(line.number, memory)) {
    lines_.pop_back();
    return false;
  }
  idle_.push_back(&line);
  return true;
} catch (const std::system_error& error) {
  if (lines_.empty()) keeper_.kill({{error.what()}});
  return false;
}

void Process::await_death() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stage_ == Stage::gone; });
  throw Gone();
}

// A request

Process::Request::Request(Process& process, const Activity& activity) : process_(process), is_turn_(activity.is_turn) {
  std::unique_lock lock(process_.mutex_);
  // A node that is out of descriptors makes do with the lanes that it has.
  while (process_.stage_ != Stage::running || (process_.idle_.empty() && !process_.add_line())) {
    if (process_.stage_ == Stage::gone) throw Gone();
    become_slow();
    process_.changed_.wait_for(lock, std::chrono::milliseconds(10));
  }
  line_ = process_.idle_.back();
  process_.idle_.pop_back();
  line_->activity = activity;
  lock.unlock();
  line_->out.clear();
  began_ = read_clock(CLOCK_MONOTONIC);
}

Process::Request::~Request() {
  wire::trim(line_->out);
  wire::trim(line_->in);
  const std::lock_guard guard(process_.mutex_);
  line_->activity.reset();
  process_.idle_.push_back(line_);
}

std::string& Process::Request::out() noexcept { return line_->out; }

std::string_view Process::Request::exchange() {
  try {
    const Lane::Patience patience = [this] { return check_time(); };
    line_->lane.send(line_->out, patience);
    line_->out.clear();
    line_->lane.receive(line_->in, patience);
  } catch (const Garbage& garbage) {
    // Any thread of the child may have written it. If the child has died, that is the cause which stands.
    process_.keeper_.kill({{fmt::format("garbage in its shared memory: {}", garbage.what())}});
    process_.await_death();
  }
  // A loop that calls the node for ever never makes this thread sleep, and its effects pile up here.
  if (++exchanges_ % 64 == 0) check_time();
  if (is_turn_ && (received_ += line_->in.size() + cost_of_frame) > Lane::largest_frame)
    reject("it has sent the node over 2 GiB at once");
  return line_->in;
}

void Process::Request::reject(const char* why) {
  process_.keeper_.kill({{why}, line_->number});
  process_.await_death();
}

void Process::Request::become_slow() {
  if (slow_ || !is_turn_) return;
  slow_.emplace(process_.owner_->admission());
  hang_after_ = process_.owner_->hang_after();
}

Nanos Process::Request::check_time() {
  if (!is_turn_) return never;
  if (age() < slow_after) return began_ + slow_after;
  become_slow();
  if (age() < hang_after_) return later(began_, hang_after_);
  process_.keeper_.kill_stuck(line_->number,
                              fmt::format("it ran for over {} (hang_after)", duration_text(hang_after_)));
  process_.await_death();
}

}  // namespace molt::host
