//! Changing one input, as `--set` does.

use serde::Serialize;
use serde::de::DeserializeOwned;
use vacsim_pg::{Setting, Settings, TableOption, Value};

use super::decode::Node;
use super::{Parameters, Scenario, ScenarioError, Table, TableNames, check, read};

impl Scenario {
    /// Changes one input, or leaves the scenario as it was if that is refused:
    ///
    /// - `NAME=VALUE`: a server setting;
    /// - `TABLE.NAME=VALUE` and `TABLE.toast.NAME=VALUE`: a storage parameter;
    /// - `machine.KEY=VALUE` and `cluster.KEY=VALUE`: a key of those tables.
    ///
    /// The value `default` removes a setting or storage parameter.
    ///
    /// ```
    /// let mut scenario = vacsim::Scenario::new(vacsim::Major::default());
    /// scenario.apply("autovacuum_naptime=15s")?;
    /// assert!(scenario.apply("autovacuum_naptime=0").is_err());
    /// # Ok::<(), vacsim::scenario::ScenarioError>(())
    /// ```
    pub fn apply(&mut self, assignment: &str) -> Result<(), ScenarioError> {
        // A table's name may hold `=` and `.`; a parameter's name and its value hold no `=`.
        let (target, value) = assignment.rsplit_once('=').ok_or_else(|| {
            ScenarioError::new("write NAME=VALUE for a setting, or TABLE.NAME=VALUE for a table's storage parameter")
        })?;
        let value = typed(value);
        let Some((owner, name)) = target.trim().rsplit_once('.') else {
            return self.apply_setting(target, value);
        };
        let name = name.to_ascii_lowercase();
        let is_option = TableOption::find(&name, self.postgres).is_ok();
        match owner.to_ascii_lowercase().as_str() {
            "machine" if !is_option => {
                let machine = patched(&self.machine, &name, &value)?;
                check::machine(&machine)?;
                self.machine = machine;
            }
            "cluster" if !is_option => {
                let cluster = patched(&self.cluster, &name, &value)?;
                check::cluster(&cluster)?;
                self.cluster = cluster;
            }
            _ => self.apply_option(owner, &name, value)?,
        }
        Ok(())
    }

    fn apply_setting(&mut self, name: &str, value: Value) -> Result<(), ScenarioError> {
        let name = name.trim().to_ascii_lowercase();
        let name = name.as_str();
        if is_reset(&value) {
            // One that this version lacks can still be taken out of a scenario written for another.
            if !self.settings.contains_key(name) {
                Setting::find(name, self.postgres)?;
            }
        } else if let Err(refusal) = Settings::new(self.postgres).set(name, &value) {
            return Err(match (Setting::find(name, self.postgres), TableOption::find(name, self.postgres)) {
                (Err(_), Ok(_)) => ScenarioError::new(format_args!("{name} is set on a table; write TABLE.{name}")),
                _ => refusal.into(),
            });
        }
        store(&mut self.settings, name, value);
        Ok(())
    }

    fn apply_option(&mut self, owner: &str, name: &str, value: Value) -> Result<(), ScenarioError> {
        let names = self.table_names();
        let (position, name) = match (find_table(&names, owner), owner.rsplit_once('.')) {
            (Err(_), Some((table, last))) if last.eq_ignore_ascii_case("toast") => {
                (find_table(&names, table)?, format!("toast.{name}"))
            }
            (found, _) => (found?, name.to_owned()),
        };
        let options = &mut self.tables[position].options;
        if !is_reset(&value) {
            check::option(&name, self.postgres)?.parse(&value)?;
        } else if !options.contains_key(&name) {
            check::option(&name, self.postgres)?;
        }
        store(options, &name, value);
        Ok(())
    }
}

/// By any name that a step could use, or with its parts in double quotes as in SQL.
fn find_table(names: &TableNames<'_>, name: &str) -> Result<usize, ScenarioError> {
    let unquoted = || Table::new(name, 0, Vec::new()).qualified_name();
    names.find(name).or_else(|error| names.find(&unquoted()).map_err(|_| error))
}

fn is_reset(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.eq_ignore_ascii_case("default"))
}

fn store(parameters: &mut Parameters, name: &str, value: Value) {
    parameters.retain(|known, _| !known.trim().eq_ignore_ascii_case(name));
    if !is_reset(&value) {
        parameters.insert(name.to_owned(), value);
    }
}

/// The value that the same text would be in a scenario file, where a word needs no quotes.
fn typed(text: &str) -> Value {
    let text = text.trim().trim_matches(['\'', '"']);
    let digits = text.replace('_', "");
    let whole = digits.parse().map(Value::Int).ok();
    whole
        .or_else(|| digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Real))
        .or_else(|| text.to_ascii_lowercase().parse().ok().map(Value::Bool))
        .unwrap_or_else(|| text.into())
}

/// Goes through TOML, so that the keys and their errors are those of the file.
fn patched<T: Serialize + DeserializeOwned>(section: &T, key: &str, value: &Value) -> Result<T, ScenarioError> {
    let mut keys = toml::Table::try_from(section).map_err(ScenarioError::new)?;
    keys.insert(key.to_owned(), toml::Value::try_from(value).map_err(ScenarioError::new)?);
    T::deserialize(Node(&read::parse(&keys.to_string())?))
}
