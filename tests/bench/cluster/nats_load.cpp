// The workloads of far.cpp on libnats alone, between two processes: nats_load URL STYLE STREAMS BATCH MS
//
// The styles are the library's three ways. `request` blocks in natsConnection_Request, for one stream. The others send
// a stream's next call from the callback of its reply: `asap` writes each message at once, and `buffered` leaves that
// to the library's flusher.
#include <nats/nats.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include "../peers/common.h"

namespace {

/// A call's payload is the time when it began. Its reply has that back, and the count of one-way messages so far.
struct Answer {
  double began;
  uint64_t items;
};

void must(natsStatus status) { check(status == NATS_OK, natsStatus_GetText(status)); }

natsConnection* connect_to(const char* url, bool asap) {
  natsOptions* options = nullptr;
  natsConnection* connection = nullptr;
  must(natsOptions_Create(&options));
  must(natsOptions_SetURL(options, url));
  must(natsOptions_SetSendAsap(options, asap));
  must(natsConnection_Connect(&connection, options));
  return connection;
}

void serve(natsConnection* connection, natsSubscription* /*subscription*/, natsMsg* message, void* items) {
  Answer answer{0, *static_cast<uint64_t*>(items)};
  if (const char* reply = natsMsg_GetReply(message)) {
    memcpy(&answer.began, natsMsg_GetData(message), sizeof answer.began);
    must(natsConnection_Publish(connection, reply, &answer, sizeof answer));
  } else {
    ++*static_cast<uint64_t*>(items);
  }
  natsMsg_Destroy(message);
}

struct Client {
  natsConnection* connection;
  std::string subject;
  std::string inbox;
  uint64_t batch;
  double end = 0;
  uint64_t items = 0;
  std::vector<double> times;
  Latch finished;

  /// With `reply`, waits for it.
  void begin_round(natsMsg** reply = nullptr) const {
    const double began = now_s();
    for (uint64_t i = 0; i < batch; ++i) must(natsConnection_Publish(connection, subject.c_str(), &i, sizeof i));
    must(reply != nullptr
             ? natsConnection_Request(reply, connection, subject.c_str(), &began, sizeof began, 10'000)
             : natsConnection_PublishRequest(connection, subject.c_str(), inbox.c_str(), &began, sizeof began));
  }

  /// False if it was the stream's last.
  bool end_round(natsMsg* reply) {
    Answer answer{};
    check(natsMsg_GetDataLength(reply) == sizeof answer, "a reply is wrong");
    memcpy(&answer, natsMsg_GetData(reply), sizeof answer);
    natsMsg_Destroy(reply);
    items = answer.items;
    const double now = now_s();
    times.push_back((now - answer.began) * 1e6);
    return now < end;
  }
};

}  // namespace

int main(int argc, char** argv) {
  check(argc == 6, "usage: nats_load URL request|asap|buffered STREAMS BATCH MS");
  const std::string style = argv[2];
  const int streams = std::stoi(argv[3]);
  const std::string subject = "load." + std::to_string(getpid());
  natsSubscription* subscription = nullptr;
  int ready[2];
  check(pipe(ready) == 0, "pipe");
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    uint64_t items = 0;
    natsConnection* connection = connect_to(argv[1], style != "buffered");
    must(natsConnection_Subscribe(&subscription, connection, subject.c_str(), serve, &items));
    must(natsConnection_Flush(connection));
    check(write(ready[1], "!", 1) == 1, "pipe");
    for (;;) pause();
  }
  close(ready[1]);
  char sign = 0;
  check(read(ready[0], &sign, 1) == 1, "the serving process did not start");

  Client client{connect_to(argv[1], style != "buffered"), subject, subject + ".replies", std::stoull(argv[4])};
  const auto on_reply = [](natsConnection*, natsSubscription*, natsMsg* reply, void* raw) {
    Client& own = *static_cast<Client*>(raw);
    own.end_round(reply) ? own.begin_round() : own.finished.hit();
  };
  must(natsConnection_Subscribe(&subscription, client.connection, client.inbox.c_str(), on_reply, &client));
  const double start = now_s();
  client.end = start + (std::stod(argv[5]) / 1e3);
  if (style == "request") {
    natsMsg* reply = nullptr;
    do client.begin_round(&reply);
    while (client.end_round(reply));
  } else {
    for (int i = 0; i < streams; ++i) client.begin_round();
    client.finished.wait(streams);
  }
  const double seconds = now_s() - start;
  std::vector<double>& times = client.times;
  check(client.items == times.size() * client.batch, "messages were lost");
  std::sort(times.begin(), times.end());
  printf("[%f, %f, %f]\n", static_cast<double>(times.size() * (client.batch + 1)) / seconds, times[times.size() / 2],
         times[times.size() * 99 / 100]);
}
