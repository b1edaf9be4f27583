use std::marker::PhantomData;

use crate::error::join;
use crate::wire::{kind, Put};
use crate::{Counter, Decode, Encode, Encoder, Field, List, Map, Port, State, Table, TableEncoder, Value};

/// What the actor declared, as far as later calls need it.
#[derive(Default)]
pub(crate) struct Declared {
    pub fields: Vec<String>,
    pub values: Vec<String>,
    pub collections: Vec<String>,
    pub counters: Vec<String>,
    pub payload: bool,
    pub metadata: bool,
    pub event_timers: bool,
    pub state_version: u32,
}

/// Gives an actor its params, and takes its declarations.
pub struct Setup<'a> {
    message: Value<'a>,
    declared: Declared,
    name: &'a str,
    summary: &'a str,
    ports: Vec<String>,
    losses: Vec<String>,
    stateless: bool,
    upgrades_from: &'a [u32],
    /// These two hold the encoded elements of lists.
    params: Vec<u8>,
    problems: Vec<u8>,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(message: &'a [u8]) -> Self {
        Setup {
            message: Value::read(message),
            declared: Declared::default(),
            name: "",
            summary: "",
            ports: Vec::new(),
            stateless: false,
            losses: Vec::new(),
            upgrades_from: &[],
            params: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// Names the actor and says in a line what it does.
    pub fn about(&mut self, name: &'a str, summary: &'a str) {
        (self.name, self.summary) = (name, summary);
    }

    /// Declares a param. Brume refuses any that is given but not declared.
    pub fn param<'s, T: Decode<'a>>(&'s mut self, name: &'s str, help: &'s str) -> Param<'s, 'a, T> {
        let spec = Spec { name, help, kind: T::TYPE, shapes_state: false };
        Param { setup: self, spec, value: PhantomData }
    }

    /// Objects to a param, named by a path such as `pairs.0.x`. The pipeline then doesn't start.
    #[inline(never)]
    pub fn problem(&mut self, param: &str, message: &str) {
        Encoder(&mut self.problems).table(|t| _ = t.field("param", param).field("message", message));
    }

    /// The node's `from`, such as `["left", "sorted.late"]`.
    pub fn sources(&self) -> Vec<&'a str> {
        self.member("sources").to().unwrap_or_default()
    }

    /// Declares a field for Brume to extract. `@name` reads metadata.
    pub fn field(&mut self, name: &str) -> Field {
        Field(intern(&mut self.declared.fields, name))
    }

    /// Asks for each record's whole payload. Forwarding a record doesn't need it.
    pub fn payload(&mut self) {
        self.declared.payload = true;
    }

    /// Asks for each record's metadata.
    pub fn metadata(&mut self) {
        self.declared.metadata = true;
    }

    /// Declares a value that each key has. It is stored under this name.
    pub fn state<T>(&mut self, name: &str) -> State<T> {
        State(append(&mut self.declared.values, name), PhantomData)
    }

    /// Declares an ordered map that each key has, for state too large to load with each batch.
    pub fn map<K, V>(&mut self, name: &str) -> Map<K, V> {
        Map(append(&mut self.declared.collections, name), PhantomData)
    }

    /// Declares a port besides the main one and `errors`.
    pub fn port(&mut self, name: &str) -> Port {
        Port(intern(&mut self.ports, name) as u32 + 1)
    }

    /// Declares something that the actor counts.
    pub fn counter(&mut self, name: &str) -> Counter {
        Counter(intern(&mut self.declared.counters, name))
    }

    /// Declares a counter of results that are cut short or missed. When it goes up, Brume warns and the run exits with 3.
    pub fn loss_counter(&mut self, name: &str) -> Counter {
        intern(&mut self.losses, name);
        self.counter(name)
    }

    /// Says that the actor sets event-time timers, so that merged inputs keep pace with each other.
    pub fn event_timers(&mut self) {
        self.declared.event_timers = true;
    }

    /// Promises that the actor has no state and sets no timers, so that any instance may have any record.
    pub fn stateless(&mut self) {
        self.stateless = true;
    }

    /// States the version of the state, and the older ones that [`upgrade`](crate::Actor::upgrade) converts.
    pub fn state_version(&mut self, version: u32, upgrades_from: &'a [u32]) {
        (self.declared.state_version, self.upgrades_from) = (version, upgrades_from);
    }

    fn member(&self, name: &str) -> Value<'a> {
        member(self.message, name)
    }

    /// Lists a param in the description, and returns what was given for it.
    #[inline(never)]
    fn list(&mut self, spec: &Spec, required: bool, default: &dyn Encode) -> Value<'a> {
        Encoder(&mut self.params).table(|t| {
            t.field("name", spec.name).field("type", spec.kind).field("help", spec.help);
            t.field("required", required).field("default", default);
            t.field("shapes_state", spec.shapes_state);
        });
        member(self.member("params"), spec.name)
    }

    #[inline(never)]
    pub(crate) fn describe(mut self, merges: bool, reply: &mut Vec<u8>) -> Declared {
        let d = self.declared;
        let describe = |t: &mut TableEncoder| {
            t.field("name", self.name).field("summary", self.summary);
            for (member, names) in [
                ("fields", &d.fields),
                ("values", &d.values),
                ("collections", &d.collections),
                ("ports", &self.ports),
                ("counters", &d.counters),
                ("losses", &self.losses),
            ] {
                t.field(member, names);
            }
            t.field("payload", d.payload).field("metadata", d.metadata);
            t.field("event_timers", d.event_timers);
            t.field("stateless", self.stateless).field("merges", merges);
            t.field("state_version", d.state_version);
            t.field("upgrades_from", self.upgrades_from);
            t.field("params", List(self.params.put_u8(kind::END)));
            t.field("problems", List(self.problems.put_u8(kind::END)));
        };
        Encoder(reply).table(describe);
        d
    }
}

fn member<'a>(table: Value<'a>, name: &str) -> Value<'a> {
    table.to().map_or(Value::Missing, |t: Table| t.get(name))
}

#[inline(never)]
fn intern(names: &mut Vec<String>, name: &str) -> usize {
    let known = names.iter().position(|known| known == name);
    known.unwrap_or_else(|| append(names, name))
}

/// State is not interned: two handles with one name are a mistake, which Brume reports.
#[inline(never)]
fn append(names: &mut Vec<String>, name: &str) -> usize {
    names.push(name.into());
    names.len() - 1
}

struct Spec<'s> {
    name: &'s str,
    help: &'s str,
    kind: &'static str,
    shapes_state: bool,
}

/// A param being declared. A value of the wrong type is reported as a problem.
#[must_use = "finish with or, required or optional"]
pub struct Param<'s, 'a, T> {
    setup: &'s mut Setup<'a>,
    spec: Spec<'s>,
    value: PhantomData<T>,
}

impl<'a, T: Decode<'a>> Param<'_, 'a, T> {
    /// Says that stored state is wrong once the param changes.
    pub fn shapes_state(mut self) -> Self {
        self.spec.shapes_state = true;
        self
    }

    /// The param's value, or this default.
    pub fn or(self, default: T) -> T
    where
        T: Encode,
    {
        self.read(false, &default).unwrap_or(default)
    }

    /// The param's value. Without one, the pipeline doesn't start and the result goes unused.
    pub fn required(self) -> T
    where
        T: Default,
    {
        self.read(true, &Value::Missing).unwrap_or_default()
    }

    /// The param's value, if it was given.
    pub fn optional(self) -> Option<T> {
        self.read(false, &Value::Missing)
    }

    fn read(self, required: bool, default: &dyn Encode) -> Option<T> {
        let given = self.setup.list(&self.spec, required, default);
        if given.is_absent() {
            if required {
                self.setup.problem(self.spec.name, "is required");
            }
            return None;
        }
        let value = given.to();
        if value.is_none() {
            self.setup.problem(self.spec.name, &join(&["must be ", T::NOUN]));
        }
        value
    }
}
