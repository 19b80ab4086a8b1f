/* The protocols of core/service/mailbox.hpp and sched/scheduler.hpp. A section under a lock is one atomic step; what the code
 * does without the lock is a step of its own.
 *
 * A thread that is not a worker sends a message to each of two services. The first service's handler sends to the
 * second and may then block until that has been handled, which only stealing can bring about. The assertions are that
 * no service runs twice at once, and that when every thread is at rest no message is left.
 *
 * SPLIT_IDLE and NO_STEALER each break the protocol, to show that the check can fail. */
#define WORKERS 2
#define NONE 255

byte mail[2], handled[2];
bool scheduled[2], running[2];
chan ready = [2] of {byte};
byte slot[WORKERS] = NONE;
bool parked[WORKERS], searching[WORKERS], unparked[WORKERS];
byte stealer = NONE, parked_count, searching_count;
bool needs_stealer;

#define ACTIVE (WORKERS - parked_count - searching_count)

inline update_needs_stealer() { needs_stealer = parked_count > 0 && stealer == NONE && searching_count == 0 }

inline choose_to_unpark() {
  if
  :: parked[0] && (stealer != 0 || !parked[1]) -> chosen = 0
  :: parked[1] && (stealer != 1 || !parked[0]) -> chosen = 1
  :: else -> chosen = NONE
  fi;
  if
  :: chosen != NONE ->
    parked[chosen] = false; parked_count--;
    stealer = (stealer == chosen -> NONE : stealer);
    searching[chosen] = true; searching_count++;
    update_needs_stealer()
  :: else
  fi
}

inline unpark() {
  atomic { if :: chosen != NONE -> unparked[chosen] = true; chosen = NONE :: else fi }
}

inline push_message(to) { atomic { mail[to]++; schedule = !scheduled[to]; scheduled[to] = true } }

inline enqueue(which) {
  atomic { ready!which; if :: searching_count == 0 -> choose_to_unpark() :: else fi };
  unpark()
}

active proctype Outsider() {
  byte chosen = NONE, count;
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
  byte service = NONE, unfinished = NONE, chosen = NONE, before;
  bool schedule, is_stealer;

take:
  atomic {
    if :: service != NONE -> ready!service; service = NONE :: else fi;
    if :: unfinished != NONE -> ready!unfinished; unfinished = NONE :: else fi;
    if :: ACTIVE > 1 -> searching[me] = true; searching_count++; goto spin /* backing off */ :: true fi;
look:
    if
    :: len(ready) > 0 ->
      ready?service;
      if :: searching[me] -> searching[me] = false; searching_count-- :: else fi;
      if
      :: (len(ready) > 0 || (stealer == NONE && ACTIVE > 1)) && searching_count == 0 -> choose_to_unpark()
      :: else
      fi;
      update_needs_stealer();
      goto taken
    :: else ->
      if :: !searching[me] -> searching[me] = true; searching_count++ :: else fi;
      if
      :: searching_count == 1 && ACTIVE > 0 -> goto spin
      :: true ->
        searching[me] = false; searching_count--;
        parked[me] = true; parked_count++;
        stealer = (stealer == NONE && ACTIVE > 0 -> me : stealer);
rest:   is_stealer = stealer == me;
        update_needs_stealer();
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
  :: is_stealer && (ACTIVE == 0 || slot[1 - me] != NONE) /* a timeout that would change nothing is left out */
  fi;
  atomic {
    if
    :: stealer == me ->
      if :: slot[1 - me] != NONE -> ready!slot[1 - me]; slot[1 - me] = NONE :: else fi;
      if
      :: len(ready) > 0 ->
        stealer = NONE;
        parked[me] = false; parked_count--;
        searching[me] = true; searching_count++
      :: len(ready) == 0 && ACTIVE == 0 -> stealer = NONE
      :: else
      fi
    :: else
    fi;
    if :: searching[me] -> goto look :: else -> goto rest fi
  };

taken:
  unpark();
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
#ifndef NO_STEALER
        if
        :: needs_stealer ->
          atomic {
            if :: needs_stealer -> stealer = 1 - me; chosen = stealer; update_needs_stealer() :: else fi
          };
          unpark()
        :: else
        fi
#endif
      :: else
      fi;
      if :: skip :: skip -> handled[1] > before fi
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
  if :: service != NONE && unfinished == NONE -> goto turn :: goto take fi
}

init {
  atomic { run Worker(0); run Worker(1) };
  timeout;
  assert(mail[0] == 0 && mail[1] == 0 && !running[0] && !running[1])
}
