/* The protocols of core/mailbox.hpp and core/scheduler.hpp. A section under a lock is one atomic step; what the code
 * does without the lock is a step of its own.
 *
 * A thread that is not a worker sends a message to each of two services. The first service's handler sends to the
 * second and may then block until that has been handled, which only a rescue can bring about. The assertions are that
 * no service runs twice at once, and that when every thread is at rest no message is left.
 *
 * SPLIT_REST and NO_LOOKOUT each break the protocol, to show that the check can fail. */
#define WORKERS 2
#define NONE 255

byte mail[2], handled[2];
bool scheduled[2], running[2];
chan ready = [2] of {byte};
byte slot[WORKERS] = NONE;
bool parked[WORKERS], searching[WORKERS], rung[WORKERS];
byte lookout = NONE, parked_count, searching_count;
bool unwatched;

#define ACTIVE (WORKERS - parked_count - searching_count)

inline update_unwatched() { unwatched = parked_count > 0 && lookout == NONE && searching_count == 0 }

inline pick_sleeper() {
  if
  :: parked[0] && (lookout != 0 || !parked[1]) -> sleeper = 0
  :: parked[1] && (lookout != 1 || !parked[0]) -> sleeper = 1
  :: else -> sleeper = NONE
  fi;
  if
  :: sleeper != NONE ->
    parked[sleeper] = false; parked_count--;
    lookout = (lookout == sleeper -> NONE : lookout);
    searching[sleeper] = true; searching_count++;
    update_unwatched()
  :: else
  fi
}

inline ring() {
  atomic { if :: sleeper != NONE -> rung[sleeper] = true; sleeper = NONE :: else fi }
}

inline push_message(to) { atomic { mail[to]++; schedule = !scheduled[to]; scheduled[to] = true } }

inline enqueue(which) {
  atomic { ready!which; if :: searching_count == 0 -> pick_sleeper() :: else fi };
  ring()
}

active proctype Outsider() {
  byte sleeper = NONE, count;
  bool schedule;
  do
  :: count < 3 ->
    push_message(count % 2);
    if :: schedule -> enqueue(count % 2) :: else fi;
    count++
  :: break
  od
}

proctype Worker(byte me) {
  byte service = NONE, unfinished = NONE, sleeper = NONE, before;
  bool schedule, looking;

take:
  atomic {
    if :: service != NONE -> ready!service; service = NONE :: else fi;
    if :: unfinished != NONE -> ready!unfinished; unfinished = NONE :: else fi;
    if :: ACTIVE > 1 -> searching[me] = true; searching_count++; goto spin /* a nap */ :: true fi;
look:
    if
    :: len(ready) > 0 ->
      ready?service;
      if :: searching[me] -> searching[me] = false; searching_count-- :: else fi;
      if
      :: (len(ready) > 0 || (lookout == NONE && ACTIVE > 1)) && searching_count == 0 -> pick_sleeper()
      :: else
      fi;
      update_unwatched();
      goto taken
    :: else ->
      if :: !searching[me] -> searching[me] = true; searching_count++ :: else fi;
      if
      :: searching_count == 1 && ACTIVE > 0 -> goto spin
      :: true ->
        searching[me] = false; searching_count--;
        parked[me] = true; parked_count++;
        lookout = (lookout == NONE && ACTIVE > 0 -> me : lookout);
rest:   looking = lookout == me;
        update_unwatched();
        goto bed
      fi
    fi
  };

spin:
  skip;
  atomic { skip; goto look };

bed:
  if
  :: atomic { rung[me] -> rung[me] = false }
  :: looking && (ACTIVE == 0 || slot[1 - me] != NONE) /* a timeout that would change nothing is left out */
  fi;
  atomic {
    if
    :: lookout == me ->
      if :: slot[1 - me] != NONE -> ready!slot[1 - me]; slot[1 - me] = NONE :: else fi;
      if
      :: len(ready) > 0 ->
        lookout = NONE;
        parked[me] = false; parked_count--;
        searching[me] = true; searching_count++
      :: len(ready) == 0 && ACTIVE == 0 -> lookout = NONE
      :: else
      fi
    :: else
    fi;
    if :: searching[me] -> goto look :: else -> goto rest fi
  };

taken:
  ring();
turn:
  atomic { assert(!running[service]); running[service] = true };
  do
  :: atomic { mail[service] > 0 -> mail[service]--; handled[service]++ };
    if
    :: service == 0 ->
      atomic { before = handled[1] };
      push_message(1);
      if
      :: schedule && slot[me] != NONE -> enqueue(1)
      :: schedule && slot[me] == NONE ->
        slot[me] = 1;
#ifndef NO_LOOKOUT
        if
        :: unwatched ->
          atomic {
            if :: unwatched -> lookout = 1 - me; sleeper = lookout; update_unwatched() :: else fi
          };
          ring()
        :: else
        fi
#endif
      :: else
      fi;
      if :: skip :: skip -> handled[1] > before fi
    :: else
    fi;
    if :: atomic { running[service] = false; unfinished = service }; break :: skip fi
#ifdef SPLIT_REST
  :: mail[service] == 0 -> atomic { scheduled[service] = false; running[service] = false }; break
#else
  :: atomic { mail[service] == 0 -> scheduled[service] = false; running[service] = false }; break
#endif
  od;
  atomic { service = slot[me]; slot[me] = NONE };
  if :: service != NONE && unfinished == NONE -> goto turn :: goto take fi
}

init {
  atomic { run Worker(0); run Worker(1) };
  timeout;
  assert(mail[0] == 0 && mail[1] == 0 && !running[0] && !running[1])
}
