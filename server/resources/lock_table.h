// Shared and exclusive locks that are granted in order of arrival.

#ifndef SERVER_RESOURCES_LOCK_TABLE_H_
#define SERVER_RESOURCES_LOCK_TABLE_H_

#include <condition_variable>
#include <list>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "server/resources/mutex.h"
#include "server/resources/still_wanted.h"

namespace tilepool {

// Thread-safe. A ticket joins the queues of all its locks at one instant, so it only ever waits for
// earlier tickets, and there can be no deadlock.
class LockTable {
 private:
  struct Place;

 public:
  class Ticket;

  // Used with one table only, whose mutex guards it. It must outlive the tickets that claim it.
  class Lock {
   private:
    friend class Ticket;

    int holders_ = 0;
    bool exclusive_ = false;
    std::list<Place*> waiting_;
  };

  struct Claim {
    Lock* lock;
    bool exclusive;
  };

 private:
  // A ticket's place in the queue of one lock.
  struct Place {
    Claim claim;
    Ticket* ticket;
    bool granted = false;
    std::list<Place*>::iterator position;  // While it waits.
  };

  Mutex mutex_;
};

// Queues for some locks from its construction, and gives them up at its destruction.
class LockTable::Ticket {
 public:
  // A lock may be claimed more than once; an exclusive claim then wins.
  Ticket(LockTable& table, absl::Span<const Claim> claims);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  // Returns OK once all the locks are held.
  absl::Status Wait(StillWanted still_wanted);

 private:
  // These need the table's mutex.
  static bool TryToGrant(Place& place);
  static void Advance(Lock& lock);

  Mutex& mutex_;
  absl::InlinedVector<Place, 4> places_ ABSL_GUARDED_BY(mutex_);
  std::condition_variable granted_;
};

}  // namespace tilepool

#endif  // SERVER_RESOURCES_LOCK_TABLE_H_
