#include "upgrade/rehearsal.hpp"

#include "loader/probe.hpp"

namespace molt::host {
namespace {

/// So that the node holds a copy of only this many states at a time.
constexpr std::size_t batch_size = 256;

/// What a service's turn needs. It holds no file, since a stuck service may keep it.
struct Question {
  std::shared_ptr<const Crossing> crossing;
  std::optional<std::size_t> from;
  std::uint32_t own_version = 0;
  std::uint32_t generation = 0;
};

struct Answer {
  /// Empty if there is nothing to try.
  std::string request;
  RehearsalOutcome outcome;
};

Answer answer_in_turn(Service& service, const Question& question, std::size_t target) {
  Answer answer;
  // One that is starting or stopping has no settled state, nor one that a failed trial has just sent back.
  if (service.lifecycle().phase() != Phase::running || service.generation()->number != question.generation)
    return answer;
  question.crossing->check_timers(service, answer.outcome.lost);
  Result<Image> saved =
      question.from ? service.save(question.own_version) : question.crossing->take_image(service, answer.outcome.lost);
  if (!saved) {
    answer.outcome.error = saved.error().text();
    return answer;
  }
  Image image = std::move(saved).value();
  answer.request = detail::encode(RehearsalRequest{service.id(), question.from, target, std::string(service.config()),
                                                   image.version, std::move(image.state)});
  return answer;
}

}  // namespace

Rehearsal::Rehearsal(Router& router, Jobs& jobs, const LossPolicy& policy, const BuildFiles& others,
                     const BuildFiles& targets, Nanos timeout)
    : jobs_(jobs), timeout_(timeout), time_for_turns_(timeout) {
  for (const auto& file : others) {
    if (!index_of(file)) loaded_.push_back(file);
  }
  probe_ = probe_beside(rehearsal_marker, loaded_, targets);
  const CoreOptions& options = router.options();
  probe_->ask(detail::encode(RehearsalSetup{options.node_id,
                                            jobs.now(),
                                            jobs.clock().wall(),
                                            {options.settings.begin(), options.settings.end()},
                                            policy.rollback,
                                            policy.drop}));
  probe_->answer("after loading").value();
}

Rehearsal::~Rehearsal() = default;

std::optional<std::size_t> Rehearsal::index_of(const std::shared_ptr<const BuildFile>& file) const {
  const auto found = std::ranges::find(loaded_, file);
  return found != loaded_.end() ? std::optional<std::size_t>(found - loaded_.begin()) : std::nullopt;
}

std::map<ServiceId, RehearsalOutcome> Rehearsal::run(std::span<const Mover> movers,
                                                     const std::shared_ptr<const BuildFile>& target,
                                                     const std::function<void(std::size_t)>& progress) {
  std::map<ServiceId, RehearsalOutcome> outcomes;
  for (std::size_t done = 0; done < movers.size() && probe_; done += batch_size) {
    progress(done);
    run_batch(movers.subspan(done, std::min(batch_size, movers.size() - done)), index_of(target).value_or(0), outcomes);
  }
  return outcomes;
}

void Rehearsal::run_batch(std::span<const Mover> movers, std::size_t target,
                          std::map<ServiceId, RehearsalOutcome>& outcomes) {
  std::vector<ServiceId> ids;
  const auto questions = std::make_shared<std::map<ServiceId, Question>>();
  for (const Mover& mover : movers) {
    ids.push_back(mover.id);
    (*questions)[mover.id] = {mover.crossing, index_of(mover.from), mover.from->schema.state_version, mover.generation};
  }
  const Nanos began = jobs_.now();
  auto answers = jobs_.ask_all(ids, time_for_turns_, [questions, target](Service& service) {
    return answer_in_turn(service, questions->at(service.id()), target);
  });
  time_for_turns_ = std::max<Nanos>(time_for_turns_ - (jobs_.now() - began), 0);

  std::vector<ServiceId> asked;
  std::string requests;
  for (const ServiceId id : ids) {
    const auto found = answers.find(id);
    Answer answer = found != answers.end() ? std::move(found->second).value_or(Answer()) : Answer{{}, {no_turn, {}}};
    outcomes[id] = std::move(answer.outcome);
    if (answer.request.empty()) continue;
    requests += answer.request;
    asked.push_back(id);
  }
  probe_->ask(requests);
  const Result<std::string> answer = probe_->answer("in restore or migrate", std::max(timeout_, Probe::patience));
  if (!answer) {
    const ServiceId fatal =
        asked.empty() ? ids.front() : asked[std::min<std::size_t>(probe_->steps(), asked.size() - 1)];
    for (const ServiceId id : asked) outcomes.erase(id);
    outcomes[fatal].error = answer.error().text();
    return probe_.reset();
  }
  for (std::size_t i = 0; RehearsalOutcome & outcome : detail::decode<std::vector<RehearsalOutcome>>(*answer)) {
    RehearsalOutcome& whole = outcomes[asked.at(i++)];
    whole.error = std::move(outcome.error);
    whole.lost.merge(outcome.lost);
  }
  if (answers.size() < ids.size()) probe_.reset();
}

}  // namespace molt::host
