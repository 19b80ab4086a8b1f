#include "loader/edit.hpp"
#include "support/world.hpp"

namespace {

struct Earn {
  int amount = 0;
};
MOLT_MESSAGE(Earn, amount)

struct Scores {
  int score = 0;
  std::string points;
};
MOLT_STRUCT(Scores, score, points)

/// A mover of the first build that has earned 5, and the build that renames `score` to `points`.
struct OneMover : molt::test::World {
  OneMover() {
    install(molt::test::fixture("first", "mover"));
    id = launch("mover", "m", std::map<std::string, int>());
    call("m", Earn{5}).value();
    install(molt::test::fixture("renamed", "mover"));
    molt::host::Loader::Edit edit(loader, "mover");
    molt::host::Candidate candidate = edit.stage();
    edit.load(candidate, false);
    renamed = candidate.build;
  }

  /// The image that an instance of `renamed` saves, once it has been restored from this one.
  molt::Result<molt::host::Image> through_renamed(const molt::host::Image& image, std::uint32_t version) {
    return core.jobs.ask(id, 0, [&](molt::host::Service& service) -> molt::Result<molt::host::Image> {
      molt::host::Instance instance{molt::host::Lease(renamed)};
      const molt::Result<> restored = service.restore(instance, image);
      molt::Result<molt::host::Image> saved = restored ? instance.save(version) : restored.error();
      service.release(instance);
      return saved;
    });
  }

  molt::Result<molt::host::Image> save(std::uint32_t version) {
    return core.jobs.ask(id, 0, [&](molt::host::Service& service) { return service.save(version); });
  }

  molt::host::ServiceId id = 0;
  std::shared_ptr<molt::host::Build> renamed;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(image_test, OneMover)
using molt::test::contains;

BOOST_AUTO_TEST_CASE(an_image_carries_the_state_to_another_version_and_back_unchanged) {
  const molt::host::Image first = save(1).value();
  const molt::host::Image second = through_renamed(first, 2).value();
  BOOST_TEST((second.version == 2 && molt::detail::decode<Scores>(second.state).points == "5"));
  BOOST_TEST(through_renamed(second, 1).value().state == first.state);
}

BOOST_AUTO_TEST_CASE(an_unknown_version_or_a_damaged_image_is_an_error) {
  BOOST_TEST(contains(save(2).error().text(), "saving its state failed"));
  const std::string state = save(1).value().state;
  BOOST_TEST(contains(through_renamed({3, state}, 2).error().text(), "restoring its state failed"));
  BOOST_TEST(contains(through_renamed({1, state.substr(0, state.size() / 2)}, 2).error().text(), "restoring"));
}

BOOST_AUTO_TEST_SUITE_END()
