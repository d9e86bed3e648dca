// Makes calls under a fast timer whose handler lacks SA_RESTART, and says how they ended.
// Usage: interruptions quick THREADS MICROSECONDS ROUNDS | interruptions waiting
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic int ticks, interrupted, failed, names;
static int rounds;
static sigset_t alarms;

static void tick(int signal) { ticks += signal == SIGALRM; }

static void start_timer(int microseconds) {
  struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_REAL, &timer, NULL);
}

// A call that was performed twice would fail with EEXIST or ENOENT.
#define COUNT(call) ({ \
  int result; \
  while ((result = (call)) < 0 && errno == EINTR) interrupted++; \
  if (result < 0) { failed++; perror(#call); } \
  result; })

static struct sockaddr_un named(const char *name) {
  struct sockaddr_un address = {AF_UNIX};
  strcpy(address.sun_path, name);
  return address;
}

static void *quick_calls(void *unused) {
  char a[32], b[32], s[32], byte;
  int own = names++;
  sprintf(a, "a%d-%d", getpid(), own);
  sprintf(b, "b%d-%d", getpid(), own);
  sprintf(s, "s%d-%d", getpid(), own);
  pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
  struct sockaddr_un address = named(s);
  int server = COUNT(socket(AF_UNIX, SOCK_STREAM, 0));
  COUNT(bind(server, (void *)&address, sizeof address));
  COUNT(listen(server, 8));
  for (int round = 0; round < rounds; round++) {
    close(COUNT(open(a, O_WRONLY | O_CREAT | O_EXCL, 0600)));
    close(COUNT(open(a, O_RDONLY)));
    close(COUNT(open("/dev/null", O_WRONLY)));
    COUNT(rename(a, b));
    COUNT(unlink(b));
    COUNT(mkdir(a, 0700));
    COUNT(rmdir(a));
    int client = COUNT(socket(AF_UNIX, SOCK_STREAM, 0));
    COUNT(connect(client, (void *)&address, sizeof address));
    int served = COUNT(accept(server, NULL, NULL));
    COUNT(write(client, "x", 1));
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    COUNT(recvmsg(served, &message, 0));
    close(client);
    close(served);
  }
  COUNT(unlink(s));
  return unused;
}

#define SHOW(name, call) printf("%s %s\n", name, (call) < 0 && errno == EINTR ? "EINTR" : "other")

static void waiting_calls(void) {
  int pair[2];
  char byte;
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
  struct sockaddr_un address = named("full");
  int server = socket(AF_UNIX, SOCK_STREAM, 0);
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  mkfifo("fifo", 0600);
  bind(server, (void *)&address, sizeof address);
  listen(server, 0);
  if (fork() == 0) _exit(read(pair[1], &byte, 1));
  start_timer(10000);
  SHOW("read", read(pair[0], &byte, 1));
  SHOW("recvmsg", recvmsg(pair[0], &message, 0));
  SHOW("wait", wait(NULL));
  SHOW("accept", accept(server, NULL, NULL));
  SHOW("nanosleep", nanosleep(&(struct timespec){60, 0}, NULL));
  SHOW("fifo-read", open("fifo", O_RDONLY));
  SHOW("fifo-write", open("fifo", O_WRONLY));
  connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address);
  SHOW("connect", connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address));
  start_timer(0);
  unlink("fifo");
  unlink("full");
  write(pair[0], "x", 1);
}

int main(int count, char **words) {
  struct sigaction action = {.sa_handler = tick}, seen;
  sigaddset(&alarms, SIGALRM);
  sigaction(SIGALRM, &action, NULL);
  if (count == 2) {
    waiting_calls();
    return 0;
  }
  // A forked child has the handler without having installed it.
  if (fork() != 0) {
    int status;
    return wait(&status) < 0 || status != 0;
  }
  int threads = atoi(words[2]);
  pthread_t started[threads + 1];
  rounds = atoi(words[4]);
  pthread_sigmask(SIG_BLOCK, &alarms, NULL);
  start_timer(atoi(words[3]));
  for (int each = 0; each < threads; each++) pthread_create(&started[each], NULL, quick_calls, NULL);
  for (int each = 0; each < threads; each++) pthread_join(started[each], NULL);
  if (threads == 0) quick_calls(NULL);
  start_timer(0);
  sigaction(SIGALRM, NULL, &seen);
  int is_unchanged = seen.sa_handler == tick && !(seen.sa_flags & SA_RESTART);
  printf("interrupted %d, failed %d, ticked %d, unchanged %d\n", interrupted, failed, ticks > 0,
         is_unchanged);
}
