use brume::{table, Actor, Context, Field, Record, Result, Setup, State, Value};

struct Watched {
    name: String,
    field: Field,
    last: State<Value<'static>>,
    /// Scratch: whether the current record changed it.
    changed: bool,
}

struct Changes(Vec<Watched>);

/// Some devices send a number as text, and that alone is no change.
fn same(a: Value, b: Value) -> bool {
    match (a, b) {
        (text @ Value::Text(_), number @ (Value::Int(_) | Value::Float(_)))
        | (number @ (Value::Int(_) | Value::Float(_)), text @ Value::Text(_)) => {
            text.to::<f64>() == number.to()
        }
        _ => a == b,
    }
}

impl Actor for Changes {
    fn new(setup: &mut Setup) -> Self {
        setup.about("changes", "Reports the fields that changed since the key's last record");
        let names: Vec<&str> = setup.param("fields", "The fields to watch").required();
        let watch = |name: &str| Watched {
            name: name.into(),
            field: setup.field(name),
            last: setup.state(name),
            changed: false,
        };
        Changes(names.into_iter().map(watch).collect())
    }

    fn receive(&mut self, ctx: &mut Context, rec: Record) -> Result {
        let mut any = false;
        for watched in &mut self.0 {
            let (value, last) = (rec.value(watched.field), watched.last.value(ctx));
            watched.changed = false;
            if !value.is_absent() && !same(value, last) {
                // The first value is only a baseline.
                watched.changed = !last.is_absent();
                any |= watched.changed;
                watched.last.set_value(ctx, value);
            }
        }
        if any {
            let changes = table(|changes| {
                for watched in self.0.iter().filter(|watched| watched.changed) {
                    changes.field(&watched.name, rec.value(watched.field));
                }
            });
            ctx.emit().field("key", rec.key()).field("time", rec.time()).field("changes", changes).send();
        }
        Ok(())
    }
}

brume::export!(Changes);
