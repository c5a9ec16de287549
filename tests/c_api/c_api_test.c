/* The C interface, used from C99. */

#define _POSIX_C_SOURCE 200809L

#include "timer_thread/c_api.h"

#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) Check(condition, #condition, __LINE__)

static const int64_t kMillisecond = 1000000;

static void Check(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "c_api_test.c:%d: %s does not hold\n", line, text);
  abort();
}

/* What a callback saw. `entered` is posted by each run, and `may_return` is for Block. */
typedef struct Probe {
  tt_scheduler* scheduler;
  sem_t entered, may_return;
  int runs;
  int64_t time;
  tt_timer_id id;
  pthread_t thread;
} Probe;

static void Open(Probe* probe, const tt_options* options) {
  memset(probe, 0, sizeof *probe);
  sem_init(&probe->entered, 0, 0);
  sem_init(&probe->may_return, 0, 0);
  CHECK(tt_create(options, &probe->scheduler, NULL, 0) == TT_OK);
}

static void Note(void* argument) {
  Probe* probe = argument;
  ++probe->runs;
  probe->time = tt_now();
  probe->id = tt_current_timer(probe->scheduler);
  probe->thread = pthread_self();
  sem_post(&probe->entered);
}

static void Block(void* argument) {
  Probe* probe = argument;
  sem_post(&probe->entered);
  sem_wait(&probe->may_return);
  ++probe->runs;
}

static void CancelSelfOnThirdRun(void* argument) {
  Probe* probe = argument;
  if (++probe->runs < 3) return;
  CHECK(tt_cancel_and_wait(probe->scheduler, tt_current_timer(probe->scheduler)) == TT_RUNNING);
  sem_post(&probe->entered);
}

static void NoteThread(void* thread) { *(pthread_t*)thread = pthread_self(); }

static void FiresOnItsThreadAndNeverEarly(void) {
  pthread_t started_on;
  tt_options options = {0};
  options.thread_name = "from_c";
  options.queue = TT_QUEUE_HASHED_WHEEL;
  options.wheel_tick_ns = 2 * kMillisecond;
  options.on_start = NoteThread;
  options.on_start_argument = &started_on;
  Probe probe;
  Open(&probe, &options);

  tt_timer_id id = 0;
  const int64_t start = tt_now();
  CHECK(tt_schedule_after(probe.scheduler, 5 * kMillisecond, Note, &probe, &id) == TT_OK);
  sem_wait(&probe.entered);
  CHECK(probe.time >= start + 5 * kMillisecond);
  CHECK(id != 0 && probe.id == id && tt_current_timer(probe.scheduler) == 0);
  CHECK(pthread_equal(probe.thread, tt_native_handle(probe.scheduler)));
  CHECK(pthread_equal(probe.thread, started_on));

  CHECK(tt_schedule_at(probe.scheduler, INT64_MIN, Note, &probe, NULL) == TT_OK);
  sem_wait(&probe.entered);
  tt_destroy(probe.scheduler);
  CHECK(probe.runs == 2);
}

static void CancelsAndReschedules(void) {
  Probe probe;
  Open(&probe, NULL);
  tt_timer_id id = 0;
  CHECK(tt_schedule_after(probe.scheduler, INT64_MAX, Note, &probe, &id) == TT_OK);
  CHECK(tt_cancel(probe.scheduler, id) == TT_CANCELLED);
  CHECK(tt_cancel(probe.scheduler, id) == TT_NOT_FOUND);
  CHECK(!tt_reschedule_after(probe.scheduler, id, 0));

  CHECK(tt_schedule_at(probe.scheduler, INT64_MAX, Block, &probe, &id) == TT_OK);
  CHECK(tt_reschedule_after(probe.scheduler, id, INT64_MAX));
  CHECK(tt_reschedule_at(probe.scheduler, id, tt_now()));
  sem_wait(&probe.entered);
  CHECK(tt_cancel(probe.scheduler, id) == TT_RUNNING);
  CHECK(tt_get_stats(probe.scheduler).running_id == id);
  sem_post(&probe.may_return);
  CHECK(tt_cancel_and_wait(probe.scheduler, id) != TT_CANCELLED);
  CHECK(probe.runs == 1);

  const tt_stats stats = tt_get_stats(probe.scheduler);
  CHECK(stats.scheduled == 2 && stats.fired == 1 && stats.cancelled == 1 && stats.pending == 0);
  CHECK(stats.running_id == 0 && stats.busy_ns > 0 && stats.memory_bytes > 0);
  CHECK(stats.lateness_p50_ns > 0 && stats.lateness_p50_ns <= stats.lateness_max_ns);
  tt_destroy(probe.scheduler);
}

static void RunsPeriodically(void) {
  Probe probe;
  Open(&probe, NULL);
  const int64_t start = tt_now();
  CHECK(tt_schedule_every(probe.scheduler, 3 * kMillisecond, kMillisecond, TT_MISSED_CATCH_UP,
                          CancelSelfOnThirdRun, &probe, NULL) == TT_OK);
  sem_wait(&probe.entered);
  CHECK(tt_now() >= start + 5 * kMillisecond);
  tt_stop(probe.scheduler);
  CHECK(probe.runs == 3 && tt_get_stats(probe.scheduler).periodic_runs == 3);
  tt_destroy(probe.scheduler);
}

static void RefusesWithACode(void) {
  tt_options options = {0};
  options.max_pending = 1;
  Probe probe;
  Open(&probe, &options);
  tt_scheduler* timers = probe.scheduler;
  tt_timer_id id = 1;
  CHECK(tt_schedule_after(timers, 0, NULL, NULL, &id) == TT_ERROR_NULL_ARGUMENT && id == 0);
  CHECK(tt_schedule_every(timers, 0, 0, TT_MISSED_SKIP, Note, NULL, NULL) == TT_ERROR_BAD_PERIOD);
  CHECK(tt_schedule_every(timers, 0, 1, 3, Note, NULL, NULL) == TT_ERROR_BAD_MISSED_TICKS);
  CHECK(tt_schedule_after(timers, INT64_MAX, Note, &probe, NULL) == TT_OK);
  CHECK(tt_schedule_after(timers, 0, Note, &probe, NULL) == TT_ERROR_MAX_PENDING);
  tt_stop(timers);
  CHECK(tt_schedule_after(timers, 0, Note, &probe, NULL) == TT_ERROR_STOPPED);
  CHECK(tt_get_stats(timers).dropped == 1 && probe.runs == 0);
  tt_destroy(timers);
}

static void NamesABadOption(void) {
  tt_options options = {0};
  options.num_buckets = 1025;
  char message[100];
  tt_scheduler* timers = (tt_scheduler*)message;
  CHECK(tt_create(&options, &timers, message, sizeof message) == TT_ERROR_BAD_OPTION);
  CHECK(timers == NULL && strstr(message, "num_buckets") && strstr(message, "1024"));
  CHECK(tt_create(&options, &timers, message, 4) == TT_ERROR_BAD_OPTION);
  CHECK(strcmp(message, "num") == 0);
  CHECK(tt_create(NULL, NULL, message, sizeof message) == TT_ERROR_NULL_ARGUMENT);
  CHECK(strstr(message, "null") != NULL);
}

static void ToleratesANullScheduler(void) {
  CHECK(tt_schedule_at(NULL, 0, Note, NULL, NULL) == TT_ERROR_NULL_ARGUMENT);
  CHECK(tt_cancel(NULL, 99) == TT_NOT_FOUND && tt_cancel_and_wait(NULL, 99) == TT_NOT_FOUND);
  CHECK(!tt_reschedule_at(NULL, 99, 0) && !tt_reschedule_after(NULL, 99, 0));
  CHECK(tt_current_timer(NULL) == 0 && tt_get_stats(NULL).scheduled == 0);
  tt_stop(NULL);
  tt_destroy(NULL);
}

/* One past the last code stands for the unknown ones. */
static void GivesEachCodeItsOwnMessage(void) {
  for (tt_error a = TT_OK; a <= TT_ERROR_NO_MEMORY + 1; ++a) {
    for (tt_error b = TT_OK; b < a; ++b)
      CHECK(strcmp(tt_error_message(a), tt_error_message(b)) != 0);
  }
}

#ifdef __linux__
static void RunsInAnEventLoop(void) {
  Probe probe;
  Open(&probe, NULL);
  CHECK(tt_fd(probe.scheduler) == -1 && tt_run_due(probe.scheduler, 1) == 0);
  tt_destroy(probe.scheduler);

  tt_options options = {0};
  options.slack_ns = 1;
  CHECK(tt_create_pollable(&options, &probe.scheduler, NULL, 0) == TT_ERROR_BAD_OPTION);
  CHECK(tt_create_pollable(NULL, &probe.scheduler, NULL, 0) == TT_OK);
  tt_scheduler* timers = probe.scheduler;
  CHECK(tt_next_timeout_ms(timers) == -1);
  for (int i = 0; i < 3; ++i) {
    CHECK(tt_schedule_after(timers, -1500 * kMillisecond, Note, &probe, NULL) == TT_OK);
  }
  CHECK(poll(NULL, 0, 2) == 0);
  CHECK(tt_diagnose(timers).overdue_ns >= 2 * kMillisecond && tt_next_timeout_ms(timers) == 0);
  struct pollfd watched = {tt_fd(timers), POLLIN, 0};
  CHECK(!tt_native_handle(timers) && !tt_native_handle(NULL));
  CHECK(poll(&watched, 1, 60000) == 1 && tt_run_due(timers, 2) == 2);
  CHECK(poll(&watched, 1, 60000) == 1 && tt_run_due(timers, SIZE_MAX) == 1);
  CHECK(probe.runs == 3 && pthread_equal(probe.thread, pthread_self()));
  CHECK(tt_diagnose(timers).overdue_ns == 0 && tt_diagnose(timers).stats.fired == 3);
  tt_destroy(timers);
}

static void NamesAStuckCallback(void) {
  Probe probe;
  Open(&probe, NULL);
  CHECK(tt_schedule_after(probe.scheduler, 0, Block, &probe, NULL) == TT_OK);
  sem_wait(&probe.entered);
  const tt_diagnosis diagnosis = tt_diagnose(probe.scheduler);
  CHECK(strcmp(diagnosis.running_name, "Block") == 0 && diagnosis.running_thread_id != 0);
  sem_post(&probe.may_return);
  tt_destroy(probe.scheduler);
}
#endif

int main(int argc, char** argv) {
#ifdef __linux__
  if (argc == 2 && strcmp(argv[1], "names") == 0) {  // Apart, as it cannot run under qemu.
    NamesAStuckCallback();
    return 0;
  }
  RunsInAnEventLoop();
#endif
  FiresOnItsThreadAndNeverEarly();
  CancelsAndReschedules();
  RunsPeriodically();
  RefusesWithACode();
  NamesABadOption();
  ToleratesANullScheduler();
  GivesEachCodeItsOwnMessage();
  return 0;
}
