//! Carries out the model's effects. An executor decides nothing, and reports what happened as an `Outcome`.

pub(crate) mod movers;
pub(crate) mod queries;
pub(crate) mod writes;

use drover_model::{
    Migration,
    effects::{Effect, Outcome, StoreCommand},
};

use self::movers::Movers;
use crate::{Engine, Result, archives, migrations::Passes};

pub(crate) async fn execute(
    engine: &Engine,
    record: &Migration,
    effect: &Effect,
    passes: &mut Passes,
) -> Result<Outcome> {
    match effect {
        Effect::Write(write) => writes::execute(engine, write).await.map(|()| Outcome::Done),
        Effect::Query(query) => queries::execute(engine, record, query).await,
        Effect::Mover(command) => Movers { engine, migration: record }.execute(command, passes).await,
        Effect::Standby(command) => crate::standbys::execute(engine, command).await,
        Effect::Store(StoreCommand::WriteReceipt) => {
            archives::write_receipt(engine, record).await.map(|()| Outcome::Done)
        }
        Effect::Store(StoreCommand::RemovePartialArchive) => {
            archives::clear_archive(engine, record).await;
            Ok(Outcome::Done)
        }
    }
}
