// Calls every function of libsartor, rightly and wrongly, in a folder that holds the test module as m.wasm.
// With an argument, it also plays a host that forks and handles signals.
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sartor.h"

#define POD(name) "{apiVersion: v1, kind: Pod, metadata: {name: " name "}}"

static sartor_engine *engine;

static void expect(sartor_result *result, sartor_code code, const char *part) {
  size_t length;
  const char *body = sartor_result_body(result, &length);
  if (sartor_result_code(result) != code || !strstr(body, part)) {
    fprintf(stderr, "wanted %d with %s, and got %d: %s\n", code, part, sartor_result_code(result), body);
    exit(1);
  }
  assert(length == strlen(body) && (code == SARTOR_OK) == (sartor_result_http_status(result) == 200));
  assert(code == SARTOR_OK || (*sartor_result_message(result) && strstr(body, "\"kind\":\"Status\"")));
  sartor_result_free(result);
}

// From a block with no NUL, so that reading past its end is an invalid access.
static sartor_result *call(sartor_result *(*function)(const sartor_engine *, const char *, size_t), const char *text) {
  char *copy = malloc(strlen(text));
  memcpy(copy, text, strlen(text));
  sartor_result *result = function(engine, copy, strlen(text));
  free(copy);
  return result;
}

static void write_policies(const char *mark) {
  const char *head = "---\n{apiVersion: sartor.dev/v1alpha1, kind: Policy, metadata: {name: %s}, spec: {module: ./m.wasm, "
                     "match: {kinds: Pod, names: %s}, settings: {does: %s, with: '[{\"op\":\"add\",\"path\":\"/x\",\"value\":\"%s\"}]'}}}\n";
  const char *deeds[] = {"patch", "deny", "panic", "loop", "recurse"};
  FILE *file = fopen("next", "w");
  for (size_t at = 0; at < sizeof deeds / sizeof *deeds; at++) fprintf(file, head, deeds[at], deeds[at], deeds[at], mark);
  assert(fclose(file) == 0 && rename("next", "p.yaml") == 0);
}

static void *render_often(void *unused) {
  for (int turn = 0; turn < 50; turn++) expect(call(sartor_render, POD("patch")), SARTOR_OK, "x: ");
  return unused;
}

static void traps_are_errors(void) {
  expect(call(sartor_render, POD("panic")), SARTOR_POLICY_FAILED, "crashed");
  expect(call(sartor_render, POD("recurse")), SARTOR_POLICY_FAILED, "policy recurse");
  expect(call(sartor_render, POD("loop")), SARTOR_POLICY_FAILED, "time limit");
}

static void misuse_is_an_error(void) {
  sartor_engine *none = engine;
  const char *wrong[][2] = {{"polcy=p.yaml"}, {"policy"}, {"time-limit=0"}, {"var=a"}, {"target=\xff"}};
  for (size_t at = 0; at < sizeof wrong / sizeof *wrong; at++) expect(sartor_open(wrong[at], &none), SARTOR_MISUSE, "option");
  expect(sartor_open((const char *[]){"policy=absent.yaml", NULL}, &none), SARTOR_BAD_POLICY, "absent.yaml");
  expect(sartor_open(NULL, &none), SARTOR_MISUSE, "NULL");
  expect(sartor_open(wrong[0], NULL), SARTOR_MISUSE, "NULL");
  assert(none == NULL);
  expect(sartor_render(NULL, "a", 1), SARTOR_MISUSE, "NULL");
  expect(sartor_render(engine, NULL, 1), SARTOR_MISUSE, "NULL");
  expect(sartor_review(engine, "a", (size_t)-1), SARTOR_MISUSE, "negative");
  expect(sartor_reload(NULL), SARTOR_MISUSE, "NULL");
  assert(sartor_result_code(NULL) == SARTOR_MISUSE && !*sartor_result_body(NULL, NULL) && !*sartor_result_message(NULL));
  sartor_result_free(NULL);
  sartor_close(NULL);

  static char large[4097];
  expect(sartor_render(engine, large, sizeof large), SARTOR_TOO_LARGE, "4096");
  expect(sartor_render(engine, large, 3), SARTOR_BAD_INPUT, "cannot be used");
  expect(call(sartor_render, "a: \xc3("), SARTOR_BAD_INPUT, "UTF-8");
  expect(call(sartor_render, "[1, 2]"), SARTOR_BAD_INPUT, "no manifest");
  expect(call(sartor_review, POD("patch")), SARTOR_BAD_INPUT, "AdmissionReview");
  expect(call(sartor_swap, "\xff"), SARTOR_BAD_INPUT, "utf-8");
  expect(call(sartor_swap, "kind: Policy"), SARTOR_BAD_POLICY, "no policy");
}

static void own_handler(int signal) { _exit(signal); }

static void wait_for(const char *mark) {
  for (int turn = 0;; turn++) {
    sartor_result *result = call(sartor_render, POD("patch"));
    int has_it = strstr(sartor_result_body(result, NULL), mark) != NULL;
    sartor_result_free(result);
    if (has_it) return;
    assert(turn < 6000);
    nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
  }
}

static void play_a_host(void) {
  const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  for (size_t at = 0; at < sizeof faults / sizeof *faults; at++) assert(signal(faults[at], own_handler) == SIG_DFL);
  traps_are_errors();

  // If a thread of sartor's took this signal, the process would end.
  sigset_t set;
  int taken;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  assert(kill(getpid(), SIGUSR1) == 0 && sigwait(&set, &taken) == 0);

  pthread_t busy;
  pthread_create(&busy, NULL, render_often, NULL);
  for (int worker = 0; worker < 3; worker++) {
    if (fork() != 0) continue;
    alarm(100);
    traps_are_errors();
    wait_for("third");
    expect(sartor_reload(engine), SARTOR_OK, "");
    sartor_close(engine);
    _exit(0);
  }
  pthread_join(busy, NULL);
  write_policies("third");
  for (int worker = 0, status; worker < 3; worker++) assert(wait(&status) > 0 && status == 0);
  wait_for("third");
}

int main(int count, char **arguments) {
  (void)arguments;
  write_policies("first");
  const char *options[] = {"policy=p.yaml", "admission=own", "max-input=4096", "time-limit=1500", "target=a", "var=b=c", NULL};
  expect(sartor_open(options, &engine), SARTOR_OK, "");
  assert(*sartor_version());
  expect(call(sartor_render, POD("patch") " # stays"), SARTOR_OK, "x: first} # stays");
  expect(call(sartor_render, POD("deny")), SARTOR_DENIED, "policy deny");
  expect(call(sartor_review, "{\"apiVersion\":\"admission.k8s.io/v1\",\"request\":{\"uid\":\"1\",\"operation\":\"CREATE\","
                             "\"object\":{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"name\":\"deny\"}}}}"),
         SARTOR_OK, "\"allowed\":false");
  traps_are_errors();
  misuse_is_an_error();

  pthread_t other;
  pthread_create(&other, NULL, render_often, NULL);
  write_policies("second");
  expect(sartor_reload(engine), SARTOR_OK, "");
  expect(call(sartor_swap, "# none"), SARTOR_OK, "");
  pthread_join(other, NULL);
  if (count > 1) play_a_host();

  sartor_result *outliving = call(sartor_render, POD("patch"));
  sartor_close(engine);
  expect(outliving, SARTOR_OK, count > 1 ? "third" : "second");
  puts("passed");
}
