#include "net/text_server.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/thread_pool.hpp"
#include "net/timer.hpp"
#include "wire/url.hpp"

namespace molt::host::net {

namespace http = boost::beast::http;

class TextServer::Listener {
 public:
  Listener(const Url& url, std::string content_type, Handler handler) try
      : content_type_(std::move(content_type)), handler_(std::move(handler)), acceptor_(io_.get_executor()) {
    const asio::ip::tcp::endpoint own(resolve(io_, url.host == "localhost" ? "127.0.0.1" : url.host).front(), url.port);
    open_socket(acceptor_, own.protocol());
    acceptor_.set_option(TcpAcceptor::reuse_address(true));
    acceptor_.bind(own);
    acceptor_.listen();
    accept();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "molt-http");
      io_.run();
    });
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(error.code().message());
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() {
    io_.stop();
    thread_.join();
  }

 private:
  static constexpr std::size_t most_clients = 256;
  static constexpr std::uint32_t longest_header = 16 * 1024;
  static constexpr std::chrono::seconds time_to_read_or_write{5};

  /// One request, and its answer.
  struct Client {
    Client(asio::io_context& io, TcpSocket socket, std::shared_ptr<void> count, SpareDescriptors& spares)
        : refill(spares.refill_when_dropped()), stream(std::move(socket)), deadline(io), counted(std::move(count)) {}

    std::shared_ptr<void> refill;
    Stream stream;
    Timer deadline;
    std::string input;
    http::request_parser<http::empty_body> parser;
    http::response<http::string_body> response;
    std::shared_ptr<void> counted;
  };
  using ClientPtr = std::shared_ptr<Client>;

  void accept() {
    if (clients_.use_count() > std::ptrdiff_t{most_clients}) return accept_later();
    acceptor_.async_wait(TcpAcceptor::wait_read, [this](ErrorCode /*closed*/) {
      Descriptor accepted = spares_->accept(acceptor_.native_handle());
      if (!accepted) return accept_later();
      try {
        const auto client = std::make_shared<Client>(
            io_, adopt_client<TcpSocket>(acceptor_, std::move(accepted), acceptor_.get_executor()), clients_, *spares_);
        set_deadline(client);
        read(client);
      } catch (const boost::system::system_error&) {
        return accept_later();
      }
      accept();
    });
  }

  /// With too many clients, or no descriptor left, new ones wait in the kernel's backlog.
  void accept_later() {
    retry_.set(time_after(std::chrono::milliseconds(50)), [this] { accept(); });
  }

  static void set_deadline(const ClientPtr& client) {
    client->deadline.set(time_after(time_to_read_or_write), [weak = std::weak_ptr(client)] {
      if (const ClientPtr late = weak.lock()) late->stream.close();
    });
  }

  /// Probes that are typed for netcat end their lines with LF alone, which Beast's own reading refuses.
  void read(const ClientPtr& client) {
    std::string& input = client->input;
    const std::size_t had = input.size();
    input.resize(had + 4096);
    client->stream.read_some(asio::buffer(input) + had, [this, client, &input, had](ErrorCode error, std::size_t size) {
      if (error) return;
      input.resize(had + size);
      std::erase(input, '\r');
      input.erase(0, input.find_first_not_of('\n'));
      if (input.find("\n\n") == std::string::npos && input.size() < longest_header) return read(client);
      answer(client);
    });
  }

  void answer(const ClientPtr& client) {
    ErrorCode error;
    client->parser.header_limit(2 * longest_header);
    client->parser.put(asio::buffer(boost::replace_all_copy(client->input, "\n", "\r\n")), error);
    if (error) return write(client, {400, "this is not an HTTP request\n"});
    const http::verb method = client->parser.get().method();
    if (method != http::verb::get && method != http::verb::head) return write(client, {405, "only GET is allowed\n"});
    client->deadline.cancel();
    handlers_.submit([this, client = client]() mutable {
      const std::string_view target = client->parser.get().target();
      Page page = handler_(std::filesystem::path(target.substr(0, target.find('?'))).lexically_normal().native());
      // The client goes along, so that it ends on the server's thread.
      asio::post(io_, [this, client = std::move(client), page = std::move(page)]() mutable {
        write(client, std::move(page));
      });
    });
  }

  void write(const ClientPtr& client, Page page) {
    auto& response = client->response;
    response.result(page.status);
    response.set(http::field::content_type, content_type_);
    response.keep_alive(false);
    response.content_length(page.text.size());
    if (client->parser.get().method() != http::verb::head) response.body() = std::move(page.text);
    set_deadline(client);
    http::async_write(client->stream, response, Done([client](ErrorCode /*error*/, std::size_t /*size*/) {}));
  }

  const std::string content_type_;
  const Handler handler_;
  /// Each client shares this, which counts them.
  const std::shared_ptr<void> clients_ = std::make_shared<char>();
  const std::shared_ptr<SpareDescriptors> spares_ = std::make_shared<SpareDescriptors>();
  asio::io_context io_{1};
  TcpAcceptor acceptor_;
  Timer retry_{io_};
  /// Several, so that a long page does not keep a health check waiting.
  ThreadPool handlers_{"molt-page", 4, most_clients};
  std::thread thread_;
};

TextServer::TextServer(const std::string& address, std::string content_type, Handler handler)
    : listener_(std::make_unique<Listener>(Url::of_address(address), std::move(content_type), std::move(handler))) {}

TextServer::~TextServer() = default;

}  // namespace molt::host::net
