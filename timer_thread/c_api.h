/* The C interface to a TimerThread or a PollableScheduler. Valid C99 and C++.
 *
 * The contract is that of timer_thread/scheduler.h: a timer never fires early, and has exactly one
 * outcome. Every function is thread-safe and may be called from a callback. Unless there are spare
 * threads, callbacks run one at a time, on the timer thread or in tt_run_due. The library never
 * frees a callback's argument: the callback does, or the caller that cancels or stops the timer.
 *
 * Times are nanoseconds on the clock of tt_now, and saturate: INT64_MAX waits for ever, and a past
 * deadline is due at once. A null scheduler holds no timers and accepts none. */

#ifndef TIMER_THREAD_C_API_H_
#define TIMER_THREAD_C_API_H_

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tt_scheduler tt_scheduler;
typedef void (*tt_callback)(void* argument);

/* Never 0, and never issued twice by a scheduler. Any value is safe to pass. */
typedef uint64_t tt_timer_id;

typedef enum tt_error {
  TT_OK = 0,
  TT_ERROR_NULL_ARGUMENT = 1,
  TT_ERROR_BAD_OPTION = 2,
  TT_ERROR_NO_RESOURCES = 3, /* For a new scheduler: memory, a thread or a descriptor. */
  TT_ERROR_STOPPED = 4,
  TT_ERROR_FORKED = 5,
  TT_ERROR_BAD_PERIOD = 6,
  TT_ERROR_BAD_MISSED_TICKS = 7,
  TT_ERROR_MAX_PENDING = 8,
  TT_ERROR_NO_MEMORY = 9
} tt_error;

/* A static string, never null. */
const char* tt_error_message(tt_error error);

/* The values of tt_options.queue. */
enum {
  TT_QUEUE_HEAP,
  TT_QUEUE_TREE,
  TT_QUEUE_LIST,
  TT_QUEUE_HASHED_WHEEL,
  TT_QUEUE_HIERARCHICAL_WHEEL
};

/* The values of tt_options.short_slice. */
enum { TT_SLICE_DEFAULT, TT_SLICE_SHORT, TT_SLICE_UNCHANGED };

/* For tt_options.min_wake_interval_ns: no interval. */
enum { TT_WAKE_FOR_EACH_DEADLINE = -1 };

/* Start from {0}: zero is the default of every field, present and future. */
typedef struct tt_options {
  size_t num_buckets;      /* At most 1024; 0 chooses from the CPU count. */
  size_t max_pending;      /* 0 is no limit. */
  int queue;               /* A TT_QUEUE_ value. */
  int64_t wheel_tick_ns;   /* 0 is a millisecond. */
  const char* thread_name; /* Copied. */
  tt_callback on_start;    /* Runs first on each thread. tt_create does not wait. */
  void* on_start_argument;
  int64_t spin_before_deadline_ns; /* CPU for precision. */
  int64_t slack_ns;                /* Lateness for fewer wake-ups. */
  int64_t min_wake_interval_ns;    /* 0 is 100 us. This and the next are as in ThreadOptions. */
  int short_slice;                 /* A TT_SLICE_ value. */
  size_t spare_threads; /* At most 32, as in ThreadOptions. With any, callbacks may overlap. */
} tt_options;

/* Starts a timer thread. `options` may be null. On an error, `*scheduler` is null, and `message`
 * gets a description that names the cause, cut to `message_size` bytes. `message` may be null. */
tt_error tt_create(const tt_options* options, tt_scheduler** scheduler, char* message,
                   size_t message_size);

#ifdef __linux__
/* The same with no thread, so the options from thread_name on must be zero. Add tt_fd to an event
 * loop, and call tt_run_due when it is readable. See timer_thread/pollable_scheduler.h. */
tt_error tt_create_pollable(const tt_options* options, tt_scheduler** scheduler, char* message,
                            size_t message_size);

/* Do not read or close it. -1 if the scheduler is not pollable. */
int tt_fd(const tt_scheduler* scheduler);

/* Runs at most `max_runs` callbacks (SIZE_MAX: no limit), and returns how many. tt_fd stays
 * readable while work is left. 0 if the scheduler is not pollable. */
size_t tt_run_due(tt_scheduler* scheduler, size_t max_runs);

/* The timeout for poll or epoll_wait, for a loop that does not watch tt_fd. -1 for none. */
int tt_next_timeout_ms(tt_scheduler* scheduler);
#endif

/* Refuses new timers and drops the pending ones, whose callbacks never run. Returns when no
 * callback is running; from a callback it does not wait. */
void tt_stop(tt_scheduler* scheduler);

/* Calls tt_stop, and frees the scheduler. Other threads must have finished using it, except in the
 * callbacks that tt_stop waits for. */
void tt_destroy(tt_scheduler* scheduler);

/* The monotonic clock. */
int64_t tt_now(void);

/* Runs callback(argument) once. `id` may be null, and gets 0 on an error. The callback may run
 * before `*id` is written, so it must use tt_current_timer, and must not free `*id`. */
tt_error tt_schedule_at(tt_scheduler* scheduler, int64_t deadline_ns, tt_callback callback,
                        void* argument, tt_timer_id* id);
tt_error tt_schedule_after(tt_scheduler* scheduler, int64_t delay_ns, tt_callback callback,
                           void* argument, tt_timer_id* id);

/* What a periodic timer does with ticks that are already due when its previous run returns. */
enum {
  TT_MISSED_SKIP,    /* Drop them and keep the phase. */
  TT_MISSED_DELAY,   /* Count one period from that return. */
  TT_MISSED_CATCH_UP /* Run them all. */
};

/* Runs it after `first_delay_ns`, and then every `period_ns`, which must be positive. */
tt_error tt_schedule_every(tt_scheduler* scheduler, int64_t first_delay_ns, int64_t period_ns,
                           int missed_ticks, tt_callback callback, void* argument, tt_timer_id* id);

/* True: the next run is at the new time. False: the timer has ended or is in its last run. */
bool tt_reschedule_at(tt_scheduler* scheduler, tt_timer_id id, int64_t deadline_ns);
bool tt_reschedule_after(tt_scheduler* scheduler, tt_timer_id id, int64_t delay_ns);

typedef enum tt_cancel_result {
  TT_CANCELLED, /* No further run starts. One caller at most gets this. */
  TT_RUNNING,   /* A run is in progress, and is the last. */
  TT_NOT_FOUND  /* No run is in progress or will start. */
} tt_cancel_result;

/* Never waits for a callback. */
tt_cancel_result tt_cancel(tt_scheduler* scheduler, tt_timer_id id);

/* Also waits for a run in progress on another thread, so that its argument can be freed. It
 * deadlocks if that callback waits for the caller. */
tt_cancel_result tt_cancel_and_wait(tt_scheduler* scheduler, tt_timer_id id);

/* The timer whose callback this thread is in, or 0. */
tt_timer_id tt_current_timer(const tt_scheduler* scheduler);

/* The timer thread, or a zero value for a scheduler that tt_create did not make. */
pthread_t tt_native_handle(const tt_scheduler* scheduler);

/* As in timer_thread/stats.h. At rest, scheduled = fired + cancelled + dropped + pending. */
typedef struct tt_stats {
  uint64_t scheduled, fired, cancelled, dropped, pending;
  uint64_t periodic_runs, refused, wakeups, memory_bytes, contended_locks;
  int64_t busy_ns;
  int64_t lateness_p50_ns, lateness_p99_ns, lateness_max_ns;
  tt_timer_id running_id; /* 0 if no callback is running. */
  int64_t running_for_ns;
  uint64_t running_count; /* The two above are of the callback that started first. */
  uint64_t takeovers;
  bool short_slice;
} tt_stats;

tt_stats tt_get_stats(const tt_scheduler* scheduler);

/* tt_stats, with the figures that show a stuck or starved scheduler. The first time that it names a
 * function, tt_diagnose opens the program's file; tt_get_stats never does. */
typedef struct tt_diagnosis {
  tt_stats stats;
  int64_t overdue_ns;        /* Age of the oldest due timer that has not started, or 0. */
  char running_name[256];    /* The running callback's symbol, cut to fit. It may be empty. */
  int64_t running_thread_id; /* The kernel's id of its thread, or 0. */
} tt_diagnosis;

tt_diagnosis tt_diagnose(const tt_scheduler* scheduler);

#ifdef __cplusplus
}

namespace timer_thread {
class Scheduler;
namespace internal {
Scheduler* SchedulerOf(const tt_scheduler* scheduler); /* Not public. Null gives null. */
} /* namespace internal */
} /* namespace timer_thread */
#endif

#endif /* TIMER_THREAD_C_API_H_ */
