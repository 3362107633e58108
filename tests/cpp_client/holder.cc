// holder ADDRESS [CA]
//
// The C++ client, for tests in Python that break, stop and restart its servers. It reads commands,
// and answers each with a status code:
//
//   keep                  makes one more tensor, and holds it
//   download              reads all that it holds
//   load PATH PREFIX      loads a checkpoint
//   bump NAME             adds 1 to a named vector
//   save NAME             and restore NAME
//   compute               runs and submits requests that need no particular server
//   late                  has a static destructor connect anew and compute, and answer for that too
//   return, or exit       ends the program, with or without destroying the pool

#include <cstdlib>
#include <iostream>
#include <string>
#include <variant>
#include <vector>

#include "client/cpp/pool.h"

namespace tp = tilepool::client;

namespace {

std::string NextWord() {
  std::string word;
  std::cin >> word;
  return word;
}

absl::Status Compute(const tp::Pool& pool) {
  const auto future = pool.Submit("y[i:4] = i");
  if (!future.ok()) return future.status();
  absl::Status status = future->Get().status();
  for (const char* formula : {"y[i:4] = i", "y[i:1200000] = f32(i)"})
    status.Update(pool.Run(formula).status());
  return status;
}

void Answer(const absl::Status& status) {
  if (!status.ok()) std::cerr << status << '\n';
  std::cout << absl::StatusCodeToString(status.code()) << '\n' << std::flush;
}

// It is made before main, and so is destroyed after the exit handlers that any call registers.
struct Latecomer {
  ~Latecomer() {
    if (!is_wanted) return;
    const absl::StatusOr<tp::Pool> pool = tp::Pool::Connect(address, options);
    Answer(pool.ok() ? Compute(*pool) : pool.status());
  }

  bool is_wanted = false;
  std::string address;
  tp::ConnectOptions options;
} latecomer;

absl::Status Obey(const std::string& command, const tp::Pool& pool, std::vector<tp::Tensor>& held) {
  if (command == "compute") return Compute(pool);
  if (command == "late") {
    latecomer.is_wanted = true;
    return absl::OkStatus();
  }
  if (command == "save") return pool.Save({NextWord()});
  if (command == "restore") return pool.Restore(NextWord()).status();
  if (command == "load") {
    const std::string path = NextWord();
    return pool.Load(path, {.prefix = NextWord()}).status();
  }
  if (command == "bump") {
    const absl::StatusOr<tp::Tensor> x = pool.Get(NextWord());
    return x.ok() ? pool.Run("x[i] += 1", {{"x", *x}}).status() : x.status();
  }
  if (command == "keep") {
    const absl::StatusOr<tp::Value> kept = pool.Run("y[i:4] = i", {}, {.keep = true});
    if (const auto* tensor = kept.ok() ? std::get_if<tp::Tensor>(&*kept) : nullptr)
      held.push_back(*tensor);
    return kept.status();
  }
  absl::Status status;
  for (const tp::Tensor& tensor : held) status.Update(tensor.Download().status());
  return status;
}

}  // namespace

int main(int count, char** words) {
  if (count > 1) latecomer.address = words[1];
  if (count > 2) latecomer.options.ca = words[2];
  const absl::StatusOr<tp::Pool> pool = tp::Pool::Connect(latecomer.address, latecomer.options);
  if (!pool.ok()) return EXIT_FAILURE;
  std::vector<tp::Tensor> held;
  for (std::string command; std::cin >> command && command != "return";) {
    if (command == "exit") std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe): it is tested.
    Answer(Obey(command, *pool, held));
  }
}
