//! The conformance actor in Rust.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use brume::*;

stored! {
    #[derive(Default)]
    struct Point { x: i64 }
}

stored! {
    struct Params { label: String, limit: f64, count: i64, strict: bool, within: i64, x: i64, tags: Vec<String> }
}

struct Conformance {
    params: Params,
    sources: Vec<String>,
    fields: [Field; 5],
    cell: State<Value<'static>>,
    words: Map<String, String>,
    numbers: Map<i64, i64>,
    alarm: Port,
    seen: Counter,
}

impl Actor for Conformance {
    const MERGES: bool = true;

    fn new(setup: &mut Setup) -> Self {
        setup.about("conformance", "Does what its records say");
        let params = Params {
            label: setup.param("label", "Some text").shapes_state().required(),
            limit: setup.param("limit", "A number").or(80.5),
            count: setup.param("count", "A whole number").or(3),
            strict: setup.param("strict", "A bool").or(false),
            within: setup.param("within", "A duration").or(Duration::from_secs(5)).as_nanos() as i64,
            tags: setup.param("tags", "A list").optional().unwrap_or_default(),
            x: setup.param::<Point>("point", "A table").optional().unwrap_or_default().x,
        };
        if params.count < 0 {
            setup.problem("count", "must not be negative");
        }
        let fields = ["op", "name", "arg", "at", "id"].map(|name| setup.field(name));
        setup.field("op");
        setup.port("late");
        setup.loss_counter("unused");
        setup.payload();
        setup.metadata();
        setup.event_timers();
        setup.state_version(2, &[1]);
        Conformance {
            params,
            sources: setup.sources().into_iter().map(String::from).collect(),
            fields,
            cell: setup.state("cell"),
            words: setup.map("words"),
            numbers: setup.map("numbers"),
            alarm: setup.port("alarm"),
            seen: setup.counter("seen"),
        }
    }

    fn receive(&mut self, ctx: &mut Context, rec: Record) -> Result {
        let [op, name, arg, at, id] = self.fields.map(|field| rec.value(field));
        let (name, at, id): (&str, i64, u32) =
            (name.to().unwrap_or(""), at.to().unwrap_or(0), id.to().unwrap_or(0));
        let timer = if name == "wall" { Timer::wall(Time(at), id) } else { Timer::event(Time(at), id) };
        let (now, watermark) = (ctx.now(), ctx.watermark().map(|time| time.0));

        match op.to().unwrap_or("") {
            "params" => ctx.emit().send_value(&self.params),
            "about" => {
                let out = ctx.emit().field("key", rec.key()).field("source", &self.sources[rec.source()]);
                let out = out.field("time", rec.time().0).field("arrival", rec.arrival().0);
                out.field("now", now.0).field("watermark", watermark).send()
            }
            "echo" => ctx.emit().field("arg", arg).send(),
            "value" => ctx.emit().send_value(arg),
            "read" => {
                let (out, arg) = (ctx.emit(), self.fields[2]);
                match name {
                    "float" => out.field(name, rec.get::<f64>(arg)?).send(),
                    "int" => out.field(name, rec.get::<i64>(arg)?).send(),
                    "bool" => out.field(name, rec.get::<bool>(arg)?).send(),
                    _ => out.field(name, rec.get::<Time>(arg)?).send(),
                }
            }
            "equal" => {
                let equal = arg == self.cell.value(ctx);
                ctx.emit().send_value(equal)
            }
            "member" => {
                let Value::Json(text) = arg else { return Err("arg is not JSON".into()) };
                let parsed = parse_json(text).ok_or("arg does not parse")?;
                ctx.emit().send_value(parsed.value().to().map(|members: Table| members.get(name)))
            }
            "zone" => ctx.emit().send_value(Time(at).zone_offset(name).ok_or("no such zone")?),
            "kinds" => {
                let deep = table(|t| _ = t.field("deep", true));
                let out = ctx.emit().field("nan", f64::NAN).field("time", Time(1_500_000_000));
                let out = out.field("bytes", &b"\xff"[..]).field("json", Value::Json(Text(b"[1,\n2]")));
                out.field("list", list(|l| _ = l.push(None::<i64>).push(&deep))).send()
            }
            "payload" => match rec.payload() {
                Some(payload) => ctx.emit().send_value(payload),
                None => ctx.emit().tombstone(),
            },
            "meta" => {
                let names = list(|names| rec.metadata().for_each(|header| _ = names.push(header.name)));
                rec.metadata().fold(ctx.emit(), Emit::header).field("names", names).send()
            }
            "route" => ctx.emit().to(self.alarm).key(name).time(Time(at)).meta("h", "v").forward(),
            "set" => self.cell.set_value(ctx, arg),
            "get" => self.report_cell(ctx),
            "swap" => {
                self.report_cell(ctx);
                self.cell.set_value(ctx, name);
                self.cell.set_value(ctx, arg);
            }
            "put" => self.words.insert(ctx, name, rec.get::<String>(self.fields[2])?),
            "lookup" => {
                let word = self.words.get(ctx, name);
                ctx.emit().field("word", word).send()
            }
            "delete" => self.words.remove(ctx, name),
            "all" => walk(self.words.iter(ctx), ctx),
            "from" => walk(self.words.iter_from(ctx, name), ctx),
            "back" => walk(self.words.iter_back(ctx), ctx),
            "before" => walk(self.words.iter_before(ctx, name), ctx),
            "number" => self.numbers.insert(ctx, &at, i64::from(id)),
            "drain" => {
                for (at, id) in self.numbers.iter(ctx) {
                    self.numbers.remove(ctx, &at);
                    ctx.emit().field("at", at).field("id", id).send();
                }
            }
            "timer" => ctx.set_timer(timer),
            "cancel" => ctx.cancel_timer(timer),
            "timers" => (0..id).for_each(|id| ctx.set_timer(Timer { id, ..timer })),
            "count" => ctx.count(self.seen, at),
            "log" => log([Level::Debug, Level::Info, Level::Warning, Level::Error][id as usize], name),
            "fail" => {
                self.cell.set_value(ctx, arg);
                ctx.emit().send_value(arg);
                _ = ctx.emit().field("never", 1);
                return Err(name.into());
            }
            "panic" => {
                self.cell.set_value(ctx, arg);
                panic!("{name}")
            }
            "allocations" => ctx.emit().send_value(ALLOCATIONS.load(Ordering::Relaxed)),
            _ => {}
        }
        Ok(())
    }

    /// Reports the timer, and then does what its id says.
    fn wake(&mut self, ctx: &mut Context, timer: Timer) -> Result {
        let (watermark, ending) = (ctx.watermark().map(|time| time.0), ctx.ending().then(|| ctx.key()));
        let out = ctx.emit().field("id", timer.id).field("at", timer.time.0).field("watermark", watermark);
        out.state("cell", self.cell).field("ending", ending).send();
        let next = Timer { id: 9, ..timer };
        match timer.id {
            1 => ctx.set_timer(Timer { time: timer.time + Duration::from_nanos(10), ..timer }),
            2 => ctx.set_timer(Timer::event(timer.time - Duration::from_nanos(5), 0)),
            3 => ctx.cancel_timer(next),
            4 => {
                ctx.cancel_timer(next);
                ctx.set_timer(next);
            }
            5 => return Err("the timer failed".into()),
            6 => panic!("the timer panicked"),
            _ => {}
        }
        Ok(())
    }

    fn merge(&mut self, ctx: &mut Context, part: Part) {
        let int = |value: Value| value.to::<i64>().unwrap_or(0);
        let merged = 100 * int(self.cell.value(ctx)) + 10 * int(self.cell.value_of(ctx, part));
        self.cell.set_value(ctx, merged + ctx.watermark().map_or(0, |time| time.0));
    }

    fn upgrade(&mut self, ctx: &mut Context, from: u32) {
        let old: i64 = self.cell.value(ctx).to().unwrap_or(0);
        self.cell.set_value(ctx, 10 * old + i64::from(from));
    }
}

impl Conformance {
    fn report_cell(&self, ctx: &mut Context) {
        ctx.emit().state("cell", self.cell).send()
    }
}

fn walk(entries: Entries<String, String>, ctx: &mut Context) {
    entries.fold(ctx.emit(), |out, (key, word)| out.field(key, word)).send()
}

export!(Conformance);

/// Counts allocations, so that the suite can see that the SDK makes none for a record.
struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        System.dealloc(ptr, layout)
    }
}
