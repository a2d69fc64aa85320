// Package journal keeps one key's record durable. It loads and saves the record,
// holds the storage's lock, and brackets each effect on an object with two writes.
//
// # The crash protocol
//
// Every write is a compare-and-swap on the record's version, made under the
// storage's lock if it has one, so a writer whose record is out of date starts
// nothing. A write that is torn leaves the new state beside the old metadata,
// and never the reverse. These are the writes, what a crash after each leaves,
// and who repairs that.
//
// 1. The intent. [Journal.Perform] saves it before the provider is called. For a
// create-first replacement, the same write deposes the old object. A crash now
// leaves an open intent, whose effect may or may not have happened. The next
// operation gets it from [Journal.OpenIntent] once its writer has stopped, as the next
// section defines. After an update or a delete, that operation closes the intent and notes
// what is in doubt, and its read shows how far the effect got. After a create, it looks for the object,
// and asks a person only if it has no way to look. If the write was torn, it
// leaves a deposed object and no intent, and the next operation restores that one.
//
// If the save of an intent fails, it may have happened all the same. The provider
// is then not called, and the journal undoes the intent if it finds it stored.
//
// 2. The result. Perform saves it as soon as the provider replies, beside an
// error too, and even if the operation was cancelled. It closes the intent, so a
// crash now leaves nothing to repair. If the write was torn, the new object
// stands beside the open intent, and the next operation closes the intent and
// keeps the object, as one that may be unfinished. With no reply there is no second write, which leaves what a
// crash would. If the provider may still be at work, the second write marks the
// intent as abandoned, and nobody takes it up before its new deadline. A reply that
// comes before then is saved as any other.
//
// A create that returns an error and no object may have made one all the same. If
// settle cut it off, or can look for the object, the second write leaves the intent
// open, and notes that the call has ended. The next operation then looks at once.
//
// If the save of a result fails, the journal keeps the result and the lock, and
// tries again at every [Journal.Load] and [Journal.Flush]. It writes only over its
// own intent. A crash meanwhile leaves the open intent of the first write.
//
// 3. A plain save. [Journal.Save] records what needs no effect: a read, an
// adoption, a recovery, or a group's inventory. A crash on either side of it
// loses nothing, since the next operation comes to the same conclusion. Where
// the state would mislead without a note in the metadata, [Journal.SaveWithNotes]
// writes the note first.
//
// A group lists a member in its inventory before anything is made for it, and
// marks the member as recorded afterwards, so a crash between leaves a listed
// member that the next pass ensures or prunes. A large group marks its inventory as
// open instead, and after a crash the next pass lists the storage for its members.
// To take members out, the group clears their marks, deletes their records, and
// drops the entries, in this order. A crash between leaves neither a stray record
// nor a seemingly lost one, and the next pass goes on from there.
//
// A move saves a copy of the record under the new key, and then deletes the old one.
// A crash between leaves two records of one lineage. The next operation on the new
// key finishes the move before it uses the copy. A prune of either key deletes its
// record and not the object, and a prune of both destroys one after the other.
//
// # When a writer has stopped
//
// An intent is certain to be over if the storage's lock has passed to another, if its
// deadline has passed, or if its writer has released its lease. A storage with no lock may
// offer [Leases]. A writer then starts no effect unless it holds its lease, both before and
// after it saves the intent, and releases the lease only when all its calls have ended.
//
// A lease that has merely expired proves less, since the writer may be frozen. The next
// operation takes the lease away, and notes in the intent that its end is presumed. A writer
// that wakes then starts nothing more under that lease, and cancels what it has begun. Its
// provider may have sent a create all the same, so if the object is searched for and not
// found, the record remembers the search, to repeat it after the intent's deadline.
package journal
