//! Writing the pages anew.

use vacsim_buffers::Process;
use vacsim_relation::{Contents, Relation};
use vacsim_vacuum::Server;
use vacsim_xact::View;

use super::Pages;
use crate::table::model::Rebuild;

impl Pages {
    pub(super) fn write_anew(&mut self, how: Rebuild, server: &mut Server) {
        let (horizon, next) = (server.transactions.horizon(self.database.index()), server.transactions.next());
        if how == Rebuild::Indexes {
            for kind in self.kinds() {
                self.get_mut(kind).reindex(View::reading(horizon), &mut Process::default().io(&mut server.storage));
            }
            return;
        }
        let packed = |relation: &Relation| {
            let Contents { rows, ids_gone, ids, churn, .. } = relation.contents(self.churn);
            let held = || relation.heap.recently_dead(horizon) as f64 * relation.weight();
            match how {
                Rebuild::Empty => Contents { ids_gone: ids, ids, churn, ..Contents::fresh(0.0) },
                _ => {
                    let dead = if how == Rebuild::Exclusively { held() } else { 0.0 };
                    Contents { ids_gone, ids, dead, churn, all_visible: Some(0.0), ..Contents::fresh(rows) }
                }
            }
        };
        let (contents, toast) = (packed(&self.relation), self.relation.toast.as_deref().map(packed));
        self.relation.load(&contents, toast.as_ref(), self.relation.weight(), (horizon, next), &mut server.storage);
    }
}
