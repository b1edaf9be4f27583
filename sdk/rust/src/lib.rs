//! Write stateful actors for Brume.
//!
//! Implement [`Actor`] for one record and one key, and name the type in [`export!`].
//! Brume keeps the state. It may replace an instance between any two calls, so whatever
//! must be remembered goes into a [`State`] or a [`Map`], never into the actor itself.
//!
//! ```no_run
//! use brume::{Actor, Context, Record, Result, Setup, State};
//!
//! struct Count(State<i64>);
//!
//! impl Actor for Count {
//!     fn new(setup: &mut Setup) -> Self {
//!         Count(setup.state("count"))
//!     }
//!
//!     fn receive(&mut self, ctx: &mut Context, rec: Record) -> Result {
//!         let count = self.0.get(ctx).unwrap_or(0) + 1;
//!         self.0.set(ctx, count);
//!         ctx.emit().field("key", rec.key()).field("count", count).send();
//!         Ok(())
//!     }
//! }
//!
//! brume::export!(Count);
//! ```

#![warn(missing_docs)]

mod context;
mod decode;
mod emit;
mod encode;
mod error;
mod host;
mod map;
mod record;
#[doc(hidden)]
pub mod runtime;
mod setup;
mod state;
mod time;
mod timer;
mod value;
mod wire;

pub use context::{Context, Counter};
pub use decode::Decode;
pub use emit::{Emit, Port};
pub use encode::{list, table, Encode, Encoder, ListEncoder, TableEncoder};
pub use error::{Error, Result};
pub use host::{log, parse_json, Level, Parsed};
pub use map::{Entries, FixedKey, Map, MapKey, OwnedKey};
pub use record::{Field, Header, Record};
pub use setup::{Param, Setup};
pub use state::{Part, State};
pub use time::Time;
pub use timer::{Clock, Timer};
pub use value::{List, Table, Text, Value};

/// The logic of one node.
///
/// An error sends the record or timer to the `errors` port, and what the handler did before
/// stays done. A panic sends it there too, but undoes everything.
pub trait Actor: Sized + 'static {
    /// Whether the actor has a [`merge`](Actor::merge).
    const MERGES: bool = false;

    /// Reads the params and declares what the actor uses. It runs once for each instance.
    fn new(setup: &mut Setup) -> Self;

    /// Handles one record.
    fn receive(&mut self, ctx: &mut Context, rec: Record) -> Result;

    /// Handles a timer that is due.
    fn wake(&mut self, _ctx: &mut Context, _timer: Timer) -> Result {
        Err("a timer fired, but the actor has no wake method".into())
    }

    /// Converts a key's state from an older version, before anything else uses it. It cannot emit.
    fn upgrade(&mut self, _ctx: &mut Context, _from: u32) {}

    /// With [`MERGES`](Actor::MERGES), lets Brume spread one busy key over instances, each of which receives a run of
    /// records as if the key were new.
    ///
    /// It must leave the key as if it had received the part's records itself, so what `receive` emits must not
    /// depend on state. The part's timers have been set, and the watermark is that of its first record. It cannot
    /// emit. After a panic, one instance receives the parts' records.
    fn merge(&mut self, _ctx: &mut Context, _part: Part) {
        panic!("the actor sets MERGES, but has no merge method")
    }
}
