#include "common/link/trust.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include <asio/error.hpp>
#include <asio/io_context.hpp>
#include <catch2/catch.hpp>

#include "common/base/error.hpp"
#include "common/link/channel.hpp"
#include "common/link/listener.hpp"
#include "common/link/rate_limit.hpp"
#include "common/link/route.hpp"
#include "common/link/tls.hpp"

namespace {

// What the two calls below fail with, unless it is 0.
int next_accept_error = 0;
int getentropy_error = 0;

}  // namespace

// These take the place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int accept(int listening, sockaddr* peer, socklen_t* size) {
  sonde::File socket{::accept4(listening, peer, size, 0)};
  if (next_accept_error == 0) return socket.release();
  errno = std::exchange(next_accept_error, 0);
  return -1;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getentropy(void* into, std::size_t size) {
  errno = getentropy_error;
  return getentropy_error != 0 || ::syscall(SYS_getrandom, into, size, 0) < 0 ? -1 : 0;
}

namespace sonde {
namespace {

using namespace std::chrono_literals;

const std::string counting_key = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

Key named_key(char digit, const std::string& name) {
  auto key = parse_key(std::string(64, digit), "");
  key.name = name;
  return key;
}

// A listener and a route to it, which has been opened once.
struct Meeting {
  Meeting(Trust server_trust, Trust client_trust)
      : listener{io,
                 {"127.0.0.1", 0},
                 std::move(server_trust),
                 4,
                 {[this](Connection connection) { server = std::move(connection); },
                  [this](const std::string& line) { refusal = line; }}},
        route{tcp_route(io, listener.address(), std::move(client_trust), "")} {
    open();
  }

  void open() {
    client = {};
    route->open({[this](Connection connection) { client = std::move(connection); },
                 [this](const std::string& reason, bool is_lasting) {
                   failure = reason;
                   lasting = is_lasting;
                 }});
    until([this] { return client.channel || !failure.empty(); });
  }

  void until(const std::function<bool()>& condition) {
    while (!condition()) REQUIRE(io.run_one_for(120s) == 1);
  }

  // What arrives, and the error that ends it.
  std::pair<Bytes, std::error_code> read_all(Channel& channel, std::size_t piece_size) {
    Bytes all;
    Bytes piece(piece_size);
    std::error_code end;
    while (!end) {
      bool done = false;
      channel.read_some(piece, [&](const std::error_code& error, std::size_t size) {
        append(all, ByteView{piece}.first(size));
        end = error;
        done = true;
      });
      while (!done) io.run_one();
    }
    return {all, end};
  }

  asio::io_context io;
  Connection server;
  Connection client;
  std::string refusal;
  std::string failure;
  bool lasting = false;
  Listener listener;
  std::unique_ptr<Route> route;
};

TEST_CASE("a key is read however an editor saved it") {
  const std::string upper = "000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F";
  const auto text = GENERATE_COPY(as<std::string>{}, counting_key, counting_key + "\r\n", "\xef\xbb\xbf" + upper + "\n",
                                  "# lab\r\n\r\n \t" + counting_key + " # board 3\n\n");
  const auto key = parse_key(text, "k");
  CHECK(to_hex(key.secret) == counting_key);
  // printf 'sonde key identity 1' | openssl dgst -sha256 -mac HMAC -macopt hexkey:0001...1f
  CHECK(key.identity == "d70c52922dc4a1fa97075ff51221eeea");
}

TEST_CASE("what is not just one key is refused, and not quoted") {
  const auto [text, why] = GENERATE(table<std::string, std::string>({
      {"", "it holds no key"},
      {"#\n" + counting_key.substr(1), "line 2 is not 64 hex digits"},
      {"# board\r" + counting_key + "\r", "its lines end in CR alone"},
      {counting_key + "00", "line 1 is not 64 hex digits"},
      {"-" + counting_key.substr(1), "line 1 is not 64 hex digits"},
      {"0x" + counting_key.substr(2), "line 1 is not 64 hex digits"},
      {counting_key + "\n" + counting_key, "line 2 holds a second key"},
      {std::string{"0\0", 2}, "it is binary or UTF-16, not plain text"},
  }));
  CHECK_THROWS_WITH(parse_key(text, "k"),
                    "k is not a key file: " + why + "; make one with 'sonde keygen FILE', and copy it as it is");
}

TEST_CASE("bytes cross a channel whole, and its end is seen") {
  const bool keyed = GENERATE(false, true);
  const auto piece_size = GENERATE(as<std::size_t>{}, 1000, 100'000);
  Meeting meeting{keyed ? Trust{{named_key('1', "a"), named_key('2', "b"), named_key('3', "c")}} : Trust{},
                  keyed ? Trust{{named_key('2', "")}} : Trust{}};
  REQUIRE(meeting.failure.empty());
  meeting.until([&] { return meeting.server.channel != nullptr; });
  CHECK(meeting.server.key_name == (keyed ? "b" : ""));

  Bytes sent(1'000'003);
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<std::uint8_t>(i % 251);
  for (const auto& ends : {std::pair{meeting.client.channel, meeting.server.channel},
                           std::pair{meeting.server.channel, meeting.client.channel}}) {
    ends.first->write(sent, [&](const std::error_code& error, std::size_t size) {
      CHECK((!error && size == sent.size()));
      ends.first->finish();
    });
    const auto arrived = meeting.read_all(*ends.second, piece_size);
    CHECK((arrived.first == sent));
    CHECK(arrived.second == asio::error::eof);
  }
}

TEST_CASE("a wrong secret and an unknown identity fail alike, and for good") {
  auto key = named_key('2', "");
  if (GENERATE(false, true)) key.identity = named_key('1', "").identity;
  Meeting meeting{{{named_key('1', "")}}, {{key}}};
  CHECK_THAT(meeting.failure, Catch::Contains("does not accept this key"));
  CHECK(meeting.lasting);
  meeting.until([&] { return !meeting.refusal.empty(); });
  CHECK_THAT(meeting.refusal, Catch::Contains("did not prove a key"));
  CHECK_FALSE(meeting.server.channel);
}

TEST_CASE("a plain route learns that its peer asks for a key") {
  Meeting meeting{{{named_key('1', "")}}, {}};
  meeting.client.channel->write(as_bytes("\x89SONDE\r\n"), [](const std::error_code&, std::size_t) {});
  CHECK_THAT(meeting.read_all(*meeting.client.channel, 100).second.message(), Catch::Contains("the peer uses a key"));
  meeting.open();
  CHECK_THAT(meeting.failure, Catch::Contains("the peer uses a key"));
  CHECK(meeting.lasting);
}

TEST_CASE("a peer that is gone before it is accepted does not hold the event loop") {
  next_accept_error = GENERATE(ECONNABORTED, EPROTO);
  Meeting meeting{Trust{{named_key('1', "")}}, Trust{{named_key('1', "")}}};
  CHECK_THAT(meeting.failure, Catch::Contains("closed the connection during the TLS handshake"));

  meeting.failure.clear();
  meeting.open();
  CHECK(meeting.client.channel);
}

TEST_CASE("a name that cannot be listened on is no mistake of usage, since it may be known later") {
  asio::io_context io;
  try {
    const Listener listener{io, {"fe80::1%absent0", 0}, {}, 1, {}};
    FAIL("it listens");
  } catch (const SetupError& error) {
    CHECK(dynamic_cast<const UsageError*>(&error) == nullptr);
    CHECK_THAT(error.what(), Catch::Contains("cannot listen on the address 'fe80::1%absent0'"));
  }
}

TEST_CASE("a kernel without getrandom gives random bytes too, and no other failure is passed over") {
  getentropy_error = ENOSYS;
  Bytes bytes(1000);
  CHECK(fill_randomly(bytes));
  CHECK(std::set(bytes.end() - 200, bytes.end()).size() > 50);
  CHECK(Meeting{Trust{{named_key('1', "")}}, Trust{{named_key('1', "")}}}.client.channel);

  getentropy_error = EPERM;
  CHECK_FALSE(fill_randomly(bytes));
  getentropy_error = 0;
}

TEST_CASE("TLS that has met a damaged record claims to write no more") {
  asio::io_context io;
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const auto shake_hands = [&](TlsSettings::Role role, int end) {
    auto tls = std::make_shared<TlsChannel>(io, std::make_shared<TlsSettings>(role, Trust{{named_key('1', "")}}),
                                            pipe_channel(io, File{end}, File{::dup(end)}));
    tls->shake_hands([](TlsChannel::Outcome outcome) { CHECK(outcome == TlsChannel::Outcome::proved); });
    return tls;
  };
  const auto client = shake_hands(TlsSettings::Role::client, ends[0]);
  const auto server = shake_hands(TlsSettings::Role::server, ends[1]);
  io.run();

  const std::array<std::uint8_t, 5 + 32> forged{23, 3, 3, 0, 32};
  REQUIRE(File{::dup(ends[0])}.write_all(forged));
  Bytes bytes(100);
  std::vector<std::error_code> errors;
  const auto note = [&](const std::error_code& error, std::size_t) { errors.push_back(error); };
  server->read_some(bytes, [&](const std::error_code& error, std::size_t size) {
    note(error, size);
    server->write(bytes, note);
  });
  io.restart();
  io.run();
  CHECK(errors == std::vector(2, make_error_code(LinkError::bad_record)));
}

TEST_CASE("the least deserving handshake makes room") {
  using enum UnprovedPeer::State;
  const auto choice = [](std::vector<UnprovedPeer> peers) { return peer_to_evict(peers); };
  CHECK(choice({{"a", silent, 5s}, {"b", refused, 0s}}) == 1);
  CHECK(choice({{"a", talking, 9s}, {"a", talking, 8s}, {"b", silent, 2s}}) == 2);
  CHECK(choice({{"owner", talking, 9s}, {"a", talking, 8s}, {"a", talking, 7s}, {"new", silent, 1ms}}) == 1);
  CHECK(choice({{"a", talking, 9ms}, {"a", silent, 2ms}, {"a", silent, 1ms}}) == 1);
}

TEST_CASE("refusals are rationed, and the rest are counted") {
  LogRateLimit limit;
  const std::chrono::steady_clock::time_point start;
  int lines = 0;
  for (int i = 0; i < 500; ++i) lines += limit.admit("no", start + i * 100ms) ? 1 : 0;
  CHECK(lines == 10);
  CHECK(limit.admit("no", start + 60s) == "no (and 490 refusals not logged)");
  CHECK(limit.admit("no", start + 61s) == "no");
}

}  // namespace
}  // namespace sonde
