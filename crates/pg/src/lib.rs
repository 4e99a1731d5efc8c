//! PostgreSQL's vocabulary for vacsim: pages, XIDs, time, settings and what differs by version.

mod as_text;
mod calendar;
pub mod catalog;
mod configurable;
mod cost;
mod count;
mod hours;
pub mod human;
pub mod page;
mod parameter;
mod settings;
pub mod sql;
mod table_options;
mod time;
pub mod tuple;
mod version;
mod xid;

pub use calendar::{Calendar, CalendarError, Date, When, Zone};
pub use configurable::Configurable;
pub use cost::PageCosts;
pub use count::nearest_count;
pub use hours::{Hours, ParseHoursError};
pub use parameter::{Definition, Kind, ParameterError, Unit, Value, closest, hint};
pub use settings::{Setting, Settings};
pub use table_options::{TableOption, TableOptions};
pub use time::{ParseTimeError, SimTime};
pub use version::{DeadItems, Major, Rules};
pub use xid::Xid;
