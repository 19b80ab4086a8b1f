// What runs in the probe that rehearses an upgrade.
#include "loader/probe.hpp"
#include "upgrade/crossing.hpp"
#include "upgrade/inert_host.hpp"

namespace molt::host {
namespace {

class Rehearser {
 public:
  Rehearser(const std::vector<ProbedFile>& files, RehearsalSetup setup) : setup_(std::move(setup)) {
    for (const ProbedFile& file : files) builds_.emplace_back(std::make_shared<Generation>())->code = file.code;
  }

  std::string answer(std::string_view requests) {
    std::vector<RehearsalOutcome> outcomes;
    for (detail::Reader in(requests); in.left() > 0; finish_step()) {
      RehearsalRequest request;
      detail::read(in, request);
      outcomes.push_back(rehearse(std::move(request)));
    }
    return detail::encode(outcomes);
  }

 private:
  RehearsalOutcome rehearse(RehearsalRequest request) {
    RehearsalOutcome outcome;
    try {
      Image image{request.version, std::move(request.state)};
      if (request.from) {
        const auto resave = [&, from = *request.from](const Image& given, std::uint32_t version) {
          return pass_through(from, request, given, version);
        };
        image = crossing_of(*request.from, request.to).carry(std::move(image), resave, outcome.lost).value();
      }
      // It is saved again, since a build that cannot save what it has restored could never be left.
      pass_through(request.to, request, image, schema_of(request.to).state_version).value();
    } catch (const Error& error) {
      outcome.error = error.text();
    }
    return outcome;
  }

  Result<Image> pass_through(std::size_t build, const RehearsalRequest& request, const Image& image,
                             std::uint32_t version) {
    InertContext context{{}, &setup_, request.service};
    Instance instance{Lease(builds_.at(build))};
    const Result<> restored = instance.restore({&inert_host, &context, request.config}, image);
    Result<Image> saved = !restored                                     ? restored.error()
                          : instance.generation()->code.save != nullptr ? instance.save(version)
                                                                        : image;
    instance.release();
    return saved;
  }

  const ModuleSchema& schema_of(std::size_t build) {
    if (!schemas_.contains(build)) schemas_[build] = ModuleSchema::parse(builds_.at(build)->code.schema());
    return schemas_[build];
  }

  const Crossing& crossing_of(std::size_t from, std::size_t to) {
    const auto known = crossings_.find({from, to});
    if (known != crossings_.end()) return known->second;
    return crossings_.try_emplace({from, to}, schema_of(from), schema_of(to), LossPolicy{setup_.rollback, setup_.drop})
        .first->second;
  }

  const RehearsalSetup setup_;
  std::vector<std::shared_ptr<Generation>> builds_;
  std::map<std::size_t, ModuleSchema> schemas_;
  std::map<std::pair<std::size_t, std::size_t>, Crossing> crossings_;
};

[[gnu::constructor]] void run_if_rehearsal(int argc, char** argv) {
  std::optional<Rehearser> rehearser;
  serve_if_probe(argc, argv, rehearsal_marker, [&](const std::vector<ProbedFile>& files, std::string_view request) {
    if (rehearser) return rehearser->answer(request);
    rehearser.emplace(files, detail::decode<RehearsalSetup>(request));
    return std::string();
  });
}

}  // namespace
}  // namespace molt::host
