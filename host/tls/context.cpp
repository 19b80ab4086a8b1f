#include "tls/context.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <boost/asio/ssl/context.hpp>

#include "base/files.hpp"

namespace molt::host {
namespace {

namespace asio = boost::asio;

/// `use` gets the file's text.
template <class Use>
void load_pem(const std::string& file, std::string_view what, Use use) {
  const std::string text = read_file(file, std::size_t{16} << 20U);
  try {
    use(asio::buffer(text));
  } catch (const boost::system::system_error& error) {
    ERR_clear_error();
    throw std::runtime_error(fmt::format("cannot use {} as {}: {}", file, what, error.code().message()));
  }
}

TlsContext make_tls(const TlsFiles& files, bool is_server) {
  using asio::ssl::context;
  const auto tls = std::make_shared<context>(is_server ? context::tls_server : context::tls_client);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(tls->native_handle(), SSL_OP_NO_RENEGOTIATION);
  // Otherwise OpenSSL asks at the terminal for an encrypted key's password.
  tls->set_password_callback([](std::size_t /*longest*/, auto /*purpose*/) { return std::string(); });
  if (!files.certificate.empty()) {
    load_pem(files.certificate, "a PEM certificate chain", [&](auto pem) { tls->use_certificate_chain(pem); });
    load_pem(files.key, "the unencrypted PEM key of " + files.certificate, [&](auto pem) {
      tls->use_private_key(pem, context::pem);
      if (SSL_CTX_check_private_key(tls->native_handle()) != 1)
        throw boost::system::system_error(static_cast<int>(ERR_get_error()), asio::error::get_ssl_category());
    });
  }
  if (!files.ca.empty()) {
    load_pem(files.ca, "PEM authorities", [&](auto pem) { tls->add_certificate_authority(pem); });
  } else if (!is_server && files.verify) {
    tls->set_default_verify_paths();
  }
  if (files.verify && (!is_server || !files.ca.empty()))
    tls->set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
  // A server that checks its clients cannot resume their sessions without this.
  constexpr std::array<unsigned char, 4> session_context{'m', 'o', 'l', 't'};
  SSL_CTX_set_session_id_context(tls->native_handle(), session_context.data(), session_context.size());
  return tls;
}

}  // namespace

std::string stamp_of(std::initializer_list<std::string> files) {
  std::string stamp;
  for (const std::string& file : files) {
    struct stat status{};
    if (!file.empty()) stat(file.c_str(), &status);
    stamp += fmt::format("{:?} {} {} {}.{};", file, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec);
  }
  return stamp;
}

TlsContext make_server_tls(const TlsFiles& files) {
  if (files.certificate.empty()) throw std::runtime_error("a TLS listener needs a certificate and a key");
  return make_tls(files, true);
}

TlsContext ClientTls::get(const TlsFiles& files) {
  constexpr std::size_t most = 64;
  const std::string key = stamp_of({files.certificate, files.key, files.ca}) + (files.verify ? "v" : "");
  const std::lock_guard guard(mutex_);
  if (const auto found = contexts_.find(key); found != contexts_.end()) return found->second;
  if (contexts_.size() == most) contexts_.clear();
  return contexts_.emplace(key, make_tls(files, false)).first->second;
}

}  // namespace molt::host
