#include <stdio.h>

#include "timer_thread/c_api.h"

static void TimeOut(void* request) { printf("%s timed out\n", (const char*)request); }

int main(void) {
  char message[200];
  tt_scheduler* timers;
  if (tt_create(NULL, &timers, message, sizeof message) != TT_OK) {
    fprintf(stderr, "%s\n", message);
    return 1;
  }
  tt_timer_id timeout;
  const tt_error error = tt_schedule_after(timers, 30000000000, TimeOut, "GET /", &timeout);
  if (error != TT_OK) fprintf(stderr, "%s\n", tt_error_message(error));
  const bool in_time = tt_cancel(timers, timeout) == TT_CANCELLED;
  tt_destroy(timers);
  return in_time ? 0 : 1;
}
