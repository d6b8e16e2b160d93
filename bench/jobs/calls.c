// calls POLICIES FILE THREADS: renders FILE through the C library for a second, and prints the calls a second.
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "sartor.h"

static sartor_engine *engine;
static char input[8 << 20];
static size_t length;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(sartor_result *result) {
  if (sartor_result_code(result) != SARTOR_OK) {
    fprintf(stderr, "%s\n", sartor_result_message(result));
    exit(1);
  }
  sartor_result_free(result);
}

static void *render(void *rate) {
  double calls = 0, started = now();
  for (; now() - started < 1; calls++) check(sartor_render(engine, input, length));
  *(double *)rate = calls / (now() - started);
  return NULL;
}

int main(int count, char **arguments) {
  FILE *file = count == 4 ? fopen(arguments[2], "rb") : NULL;
  if (!file) return 2;
  length = fread(input, 1, sizeof input, file);
  char policy[256];
  snprintf(policy, sizeof policy, "policy=%s", arguments[1]);
  check(sartor_open((const char *[]){policy, NULL}, &engine));

  pthread_t second;
  double rates[2] = {0, 0};
  int has_second = atoi(arguments[3]) == 2;
  if (has_second && pthread_create(&second, NULL, render, &rates[1])) return 2;
  render(&rates[0]);
  if (has_second) pthread_join(second, NULL);
  printf("%f\n", rates[0] + rates[1]);
  return 0;
}
