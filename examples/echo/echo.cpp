// Sends back whatever it gets, over any transport and framing.
#include <molt/net.hpp>

struct EchoConfig {
  std::string listen = "127.0.0.1:7000";
  molt::NetOptions net;
};
MOLT_STRUCT(EchoConfig, listen, net)

struct Echo : molt::NetService {
  EchoConfig config;

  void start() { log("listening on {}", listen(config.listen, config.net).address); }

  void on(const molt::NetFrame& frame) {
    frame.text ? write_text(frame.connection, frame.data) : write(frame.connection, frame.data);
  }
  void on(const molt::NetDatagram& datagram) { send_to(datagram.listener, datagram.peer, datagram.data); }
};
MOLT_MODULE(echo, Echo, molt::NetFrame, molt::NetDatagram)
