#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/executor.hpp"

namespace molt::host {

/// Threads for work that blocks, started as they are needed, behind a bounded queue. It finishes what is queued
/// before it stops.
class ThreadPool final : public Executor {
 public:
  ThreadPool(const char* name, std::size_t threads, std::size_t queue_limit) noexcept
      : name_(name), most_threads_(threads), queue_limit_(queue_limit) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override { stop(); }

  bool submit(std::function<void()> work) override {
    std::unique_lock lock(mutex_);
    if (stopping_ || queue_.size() >= queue_limit_) return false;
    try {
      if (queue_.size() >= idle_ && threads_.size() < most_threads_) threads_.emplace_back([this] { run(); });
    } catch (const std::system_error&) {
      return false;
    }
    queue_.push_back(std::move(work));
    lock.unlock();
    wake_.notify_one();
    return true;
  }

  void stop() override {
    {
      const std::lock_guard guard(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    threads_.clear();
  }

 private:
  void run() {
    pthread_setname_np(pthread_self(), name_);
    for (;;) {
      std::unique_lock lock(mutex_);
      ++idle_;
      wake_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      --idle_;
      if (queue_.empty()) return;
      const std::function<void()> work = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      work();
    }
  }

  const char* name_;
  std::size_t most_threads_;
  std::size_t queue_limit_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  std::size_t idle_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace molt::host
