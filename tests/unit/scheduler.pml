/* The protocols of core/service/mailbox.hpp and sched/scheduler.hpp. A section under a lock is one atomic step; what the code
 * does without the lock is a step of its own. What it decides by a clock or a count may go either way here: whether
 * stealing is paused, a pass is due, or two workers are trading.
 *
 * A thread that is not a worker sends to services 0 and 1. The handler of 0 sends to 1 and 2, which fills its worker's
 * slot and then its queue. It may then block until both have been handled, which only another worker can bring about.
 * The assertions are that no service runs twice at once, that a parked worker has no work, and that when every thread
 * is at rest no message is left.
 *
 * SPLIT_IDLE, NO_STEALER, PASS_LEAVES_QUEUE and PARKED_TRADER each break the protocol, to show that the check can fail. */
#define WORKERS 2
#define SERVICES 3
#define NONE 255
#define OTHER (1 - me)

byte mail[SERVICES];
bool scheduled[SERVICES], running[SERVICES];
chan global = [SERVICES] of {byte};
chan queue[WORKERS] = [SERVICES] of {byte};
byte slot[WORKERS] = NONE;
bool parked[WORKERS], searching[WORKERS], unparked[WORKERS];
byte stealer = NONE, trader = NONE;
bool paused, needs_stealer, needs_searcher;
hidden byte moved;

#define PARKED (parked[0] + parked[1])
#define SEARCHING (searching[0] + searching[1])
#define ACTIVE (WORKERS - PARKED - SEARCHING)

#ifdef PASS_LEAVES_QUEUE
#define PASS_FINDS_QUEUE false
#else
#define PASS_FINDS_QUEUE (len(queue[OTHER]) > 0)
#endif

/* Under the scheduler's lock. */

inline update_needs() {
  needs_stealer = PARKED > 0 && SEARCHING == 0 && stealer == NONE;
  needs_searcher = PARKED > 0 && SEARCHING == 0 && !paused
}

inline judge() { if :: paused = true :: paused = false fi }

inline choose_to_unpark() {
  if
  :: parked[0] && (stealer != 0 || !parked[1]) -> chosen = 0
  :: parked[1] && (stealer != 1 || !parked[0]) -> chosen = 1
  :: else -> chosen = NONE
  fi;
  if
  :: chosen != NONE ->
    parked[chosen] = false;
    stealer = (stealer == chosen -> NONE : stealer);
    searching[chosen] = true;
    update_needs()
  :: else
  fi
}

inline move_one(from, to) { from?moved; to!moved }

inline steal() { if :: !paused && len(queue[OTHER]) > 0 -> move_one(queue[OTHER], queue[me]) :: else fi }

inline take_others_work() {
  if :: slot[OTHER] != NONE -> global!slot[OTHER]; slot[OTHER] = NONE :: else fi;
  do :: PASS_FINDS_QUEUE -> move_one(queue[OTHER], global) :: else -> break od
}

inline end_trading() {
  if
  :: trader == OTHER ->
    do :: len(queue[me]) > 0 -> move_one(queue[me], queue[OTHER]) :: else -> break od;
    assert(!parked[OTHER]);
    trader = NONE
  :: else -> trader = me
  fi
}

/* Without it. */

inline unpark() {
  atomic { if :: chosen != NONE -> unparked[chosen] = true; chosen = NONE :: else fi }
}

inline push_message(to) { atomic { mail[to]++; schedule = !scheduled[to]; scheduled[to] = true } }

inline ask_for_stealer() {
#ifndef NO_STEALER
  if
  :: needs_stealer ->
    atomic { if :: needs_stealer -> stealer = OTHER; chosen = stealer; update_needs() :: else fi };
    unpark()
  :: else
  fi
#else
  skip
#endif
}

inline offer_work() {
  if
  :: needs_searcher ->
    atomic { if :: SEARCHING == 0 && PARKED > 0 -> judge(); choose_to_unpark() :: else fi };
    unpark()
  :: else -> ask_for_stealer()
  fi
}

inline send_from_turn(to) {
  push_message(to);
  if
  :: atomic { schedule && slot[me] != NONE -> schedule = false }; queue[me]!to; offer_work()
  :: atomic { schedule && slot[me] == NONE -> schedule = false; slot[me] = to }; ask_for_stealer()
  :: !schedule
  fi
}

active proctype Outsider() {
  byte chosen = NONE, to;
  bool schedule;
  do
  :: to < 2 ->
    push_message(to);
    atomic { if :: schedule -> global!to; if :: SEARCHING == 0 -> choose_to_unpark() :: else fi :: else fi };
    unpark();
    to++
  :: break
  od
}

proctype Worker(byte me) {
  byte service = NONE, unfinished = NONE, chosen = NONE;
  bool schedule, is_stealer;

take:
  atomic {
    if :: service != NONE -> queue[me]!service; service = NONE :: else fi;
    if :: unfinished != NONE -> queue[me]!unfinished; unfinished = NONE :: else fi;
    if :: queue[me]?service; goto taken :: true fi
  };
  atomic {
    if
    :: true -> take_others_work()
    :: len(queue[OTHER]) > len(queue[me]) -> move_one(queue[OTHER], queue[me])
    :: true -> end_trading()
    :: true
    fi;
look:
    if
    :: len(global) == 0 && len(queue[me]) == 0 ->
#ifndef PARKED_TRADER
      trader = (trader == me -> NONE : trader);
#endif
      judge();
      steal()
    :: else
    fi;
    if
    :: len(global) > 0 || len(queue[me]) > 0 ->
      if
      :: global?service; if :: len(global) > 0 -> move_one(global, queue[me]) :: true fi
      :: queue[me]?service
      fi;
      searching[me] = false;
      if
      :: (len(global) > 0 || (stealer == NONE && ACTIVE > 1)) && SEARCHING == 0 -> choose_to_unpark()
      :: else
      fi;
      update_needs();
      goto taken
    :: else ->
      searching[me] = true;
      if
      :: SEARCHING == 1 && ACTIVE > 0 -> update_needs(); goto spin
      :: true ->
        searching[me] = false;
        parked[me] = true;
        stealer = (stealer == NONE && ACTIVE > 0 -> me : stealer);
rest:   assert(len(queue[me]) == 0 && slot[me] == NONE);
        is_stealer = stealer == me;
        update_needs();
        goto park
      fi
    fi
  };

spin:
  skip;
  atomic { skip; goto look };

park:
  if
  :: atomic { unparked[me] -> unparked[me] = false }
  :: is_stealer && (ACTIVE == 0 || slot[OTHER] != NONE || PASS_FINDS_QUEUE) /* other timeouts would change nothing */
  fi;
  atomic {
    is_stealer = false;
    if
    :: stealer == me ->
      if :: true -> take_others_work() :: judge(); steal() fi;
      if
      :: len(global) > 0 || len(queue[me]) > 0 -> stealer = NONE; parked[me] = false; searching[me] = true
      :: else -> stealer = (ACTIVE == 0 -> NONE : me)
      fi
    :: else
    fi;
    if :: searching[me] -> goto look :: else -> goto rest fi
  };

taken:
  unpark();
  if :: len(queue[me]) > 0 -> offer_work() :: else fi;
turn:
  atomic { assert(!running[service]); running[service] = true };
  do
  :: atomic { mail[service] > 0 -> mail[service]-- };
    if
    :: service == 0 ->
      send_from_turn(1);
      send_from_turn(2);
      if :: skip :: skip -> mail[1] == 0 && mail[2] == 0 fi
    :: else
    fi;
    if :: atomic { running[service] = false; unfinished = service }; break :: skip fi
#ifdef SPLIT_IDLE
  :: mail[service] == 0 -> atomic { scheduled[service] = false; running[service] = false }; break
#else
  :: atomic { mail[service] == 0 -> scheduled[service] = false; running[service] = false }; break
#endif
  od;
  atomic { service = slot[me]; slot[me] = NONE };
  if
  :: service != NONE && unfinished == NONE -> goto turn
  :: atomic { /* it is handed off */
      unfinished != NONE && ACTIVE < WORKERS ->
      choose_to_unpark();
      if :: chosen != NONE -> queue[chosen]!unfinished :: else -> global!unfinished fi;
      unfinished = NONE
    };
    unpark()
  :: true
  fi;
  goto take
}

init {
  atomic { run Worker(0); run Worker(1) };
  timeout;
  assert(mail[0] == 0 && mail[1] == 0 && mail[2] == 0 && !running[0] && !running[1] && !running[2])
}
