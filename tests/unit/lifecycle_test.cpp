#include "core/service/lifecycle.hpp"

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(lifecycle_test)
using namespace molt::host;
using Event = Lifecycle::Event;

BOOST_AUTO_TEST_CASE(each_event_applies_in_these_phases_and_no_others) {
  std::map<std::pair<Phase, Event>, Phase> allowed{{{Phase::starting, Event::started}, Phase::running},
                                                   {{Phase::starting, Event::stop_requested}, Phase::starting_to_stop},
                                                   {{Phase::starting_to_stop, Event::started}, Phase::closing},
                                                   {{Phase::running, Event::stop_requested}, Phase::closing},
                                                   {{Phase::closing, Event::queue_drained}, Phase::draining},
                                                   {{Phase::draining, Event::work_finished}, Phase::stopping},
                                                   {{Phase::ending, Event::cleaned_up}, Phase::ended}};
  for (const Phase alive :
       {Phase::starting, Phase::starting_to_stop, Phase::running, Phase::closing, Phase::draining, Phase::stopping}) {
    allowed[{alive, Event::end_requested}] = Phase::ending;
  }
  for (int phase = 0; phase <= static_cast<int>(Phase::ended); ++phase) {
    for (int event = 0; event <= static_cast<int>(Event::cleaned_up); ++event) {
      const auto expected = allowed.find({static_cast<Phase>(phase), static_cast<Event>(event)});
      const std::optional<Phase> next = Lifecycle::next(static_cast<Phase>(phase), static_cast<Event>(event));
      BOOST_TEST((expected != allowed.end() ? next == expected->second : !next),
                 "phase " << phase << ", event " << event);
    }
  }
}

BOOST_AUTO_TEST_CASE(one_that_is_told_to_stop_while_starting_is_leaving_but_still_starts) {
  Lifecycle life;
  BOOST_TEST((life.is_starting() && !life.is_leaving()));
  BOOST_TEST((life.on(Event::stop_requested) && !life.on(Event::stop_requested)));
  BOOST_TEST((life.is_starting() && life.is_leaving() && !life.takes_events()));
  life.on(Event::started);
  BOOST_TEST(life.takes_events());
  life.on(Event::queue_drained);
  BOOST_TEST(!life.takes_events());
}

BOOST_AUTO_TEST_CASE(a_kill_shows_at_once_and_is_not_inherited) {
  Lifecycle life;
  life.on(Event::started);
  life.mark_killed();
  BOOST_TEST((life.phase() == Phase::running && life.is_leaving()));
  life.reset();
  BOOST_TEST((life.is_starting() && !life.killed()));
}

BOOST_AUTO_TEST_SUITE_END()
