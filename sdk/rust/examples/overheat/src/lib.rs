use brume::{Actor, Context, Field, Record, Result, Setup, State};

struct Overheat {
    temp: Field,
    hot: State<bool>,
    limit: f64,
}

impl Actor for Overheat {
    fn new(setup: &mut Setup) -> Self {
        setup.about("overheat", "Reports each machine once, when it first passes the limit");
        let limit = setup.param("limit", "The highest normal temperature").or(80.0);
        Overheat { temp: setup.field("temp"), hot: setup.state("hot"), limit }
    }

    fn receive(&mut self, ctx: &mut Context, rec: Record) -> Result {
        let temp: f64 = rec.get(self.temp)?;
        let hot = temp > self.limit;
        if hot && self.hot.get(ctx) != Some(true) {
            ctx.emit().field("machine", rec.key()).field("temp", temp).send();
        }
        self.hot.set(ctx, hot);
        Ok(())
    }
}

brume::export!(Overheat);
