#include "server/net/page_server.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tilepool {
namespace {

constexpr size_t kMostRequestBytes = size_t{16} << 10;

std::string HeadOf(std::string_view status, std::string_view more = "", size_t body_bytes = 0) {
  return absl::StrCat("HTTP/1.1 ", status, "\r\nConnection: close\r\nContent-Length: ", body_bytes,
                      "\r\n", more, "\r\n");
}

}  // namespace

PageServer::PageServer(std::unique_ptr<Listener> listener, Page page)
    : listener_(std::move(listener)),
      page_(std::move(page)),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

void PageServer::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> events;
    for (const Connection& connection : connections_) {
      pollfd& event = events.emplace_back(connection.socket.descriptor());
      event.events = connection.unsent.empty() ? POLLIN : POLLOUT;
    }
    std::optional<File> accepted = listener_->Accept(stop, absl::MakeSpan(events));

    auto connection = connections_.begin();
    for (const pollfd& event : events) {
      const bool stays =
          event.revents == 0 || (event.events == POLLIN ? Receive(*connection) : Send(*connection));
      connection = stays ? std::next(connection) : connections_.erase(connection);
    }
    if (accepted) connections_.push_back({.socket = *std::move(accepted)});
    CloseOldestPastLimits();
  }
}

void PageServer::CloseOldestPastLimits() {
  size_t unsent = 0;
  for (const Connection& connection : connections_) unsent += connection.unsent.size();
  while (connections_.size() > (unsent > kMostUnsentBytes ? 1 : kMostConnections)) {
    unsent -= connections_.front().unsent.size();
    connections_.pop_front();
  }
}

bool PageServer::Receive(Connection& connection) {
  std::array<char, 4096> buffer{};
  const ssize_t count = recv(connection.socket.descriptor(), buffer.data(), buffer.size(), 0);
  if (count <= 0) return count < 0 && errno == EAGAIN;
  std::string& request = connection.request;
  request.append(buffer.data(), count);
  if (absl::StrContains(request, "\n\r\n") || absl::StrContains(request, "\n\n")) {
    connection.unsent = ResponseTo(request);
  } else if (request.size() > kMostRequestBytes) {
    connection.unsent = HeadOf("431 Request Header Fields Too Large");
  }
  return true;
}

bool PageServer::Send(Connection& connection) {
  std::string& unsent = connection.unsent;
  const ssize_t count =
      send(connection.socket.descriptor(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN;
  unsent = unsent.substr(count);
  return !unsent.empty();
}

std::string PageServer::ResponseTo(std::string_view request) const {
  const std::vector<std::string_view> words =
      absl::StrSplit(request.substr(0, request.find('\n')), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) return HeadOf("400 Bad Request");
  const std::string_view method = words[0];
  const std::string_view path = words[1].substr(0, words[1].find('?'));
  if (path != page_.path && path != page_.path + "/") return HeadOf("404 Not Found");
  if (method != "GET" && method != "HEAD") {
    return HeadOf("405 Method Not Allowed", "Allow: GET, HEAD\r\n");
  }
  const std::string body = page_.render();
  const std::string head =
      HeadOf("200 OK", absl::StrCat("Content-Type: ", page_.content_type, "\r\n"), body.size());
  return method == "GET" ? head + body : head;
}

}  // namespace tilepool
