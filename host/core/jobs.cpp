#include "core/jobs.hpp"

namespace molt::host {

/// Each job that finishes queues the next, which keeps a fixed number under way.
struct Jobs::Batch::Shared : std::enable_shared_from_this<Shared> {
  Shared(Router& routes, std::vector<ServiceId> services, std::function<void(ServiceId, Service*)> work)
      : router(routes), ids(std::move(services)), job(std::move(work)) {}

  void queue_next() {
    for (std::size_t index = 0; !cancelled && (index = next++) < ids.size();) {
      Job in_turn = [self = shared_from_this(), id = ids[index]](Service* service) {
        self->run(id, service);
        self->queue_next();
      };
      if (router.queue_job(ids[index], in_turn)) return;
      run(ids[index], nullptr);
    }
  }

  void run(ServiceId id, Service* service) {
    if (cancelled) return;
    job(id, service);
    if (++finished == ids.size()) parker.unpark();
  }

  Router& router;
  const std::vector<ServiceId> ids;
  const std::function<void(ServiceId, Service*)> job;
  std::atomic<std::size_t> next{0};
  std::atomic<std::size_t> finished{0};
  std::atomic<bool> cancelled{false};
  Parker parker;
};

Jobs::Batch::Batch(Jobs& jobs, std::vector<ServiceId> ids, std::function<void(ServiceId, Service*)> job)
    : jobs_(jobs), shared_(std::make_shared<Shared>(jobs.router_, std::move(ids), std::move(job))) {
  constexpr int window = 64;
  for (int i = 0; i < window; ++i) shared_->queue_next();
}

Jobs::Batch::~Batch() { shared_->cancelled = true; }

bool Jobs::Batch::wait(Nanos deadline) {
  if (finished() < shared_->ids.size()) jobs_.wait(shared_->parker, deadline);
  return finished() == shared_->ids.size();
}

std::size_t Jobs::Batch::finished() const noexcept { return shared_->finished; }

}  // namespace molt::host
