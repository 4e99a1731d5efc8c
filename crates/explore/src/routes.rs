//! What each path answers. All of them lie under the token.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use vacsim_change::Target;

use crate::edits::Edit;
use crate::guard::{self, Guard};
use crate::session::Session;
use crate::shown::Shown;
use crate::what_if::MIGRATION_FILE;
use crate::{jobs, view};

/// Room for a pasted migration, and for over a thousand changed controls.
const MAX_BODY_BYTES: usize = 512 << 10;

macro_rules! files {
    ($($name:literal $kind:literal,)*) => {
        [$(($name, concat!($kind, "; charset=utf-8"), include_str!(concat!("../page/", $name)))),*]
    };
}

/// Each file of the page, with its type and its text. The first is the page itself.
const FILES: [(&str, &str, &str); 17] = files![
    "index.html" "text/html",
    "style.css" "text/css",
    "main.js" "text/javascript",
    "api.js" "text/javascript",
    "axes.js" "text/javascript",
    "chart.js" "text/javascript",
    "clock.js" "text/javascript",
    "control.js" "text/javascript",
    "controls.js" "text/javascript",
    "detail.js" "text/javascript",
    "dom.js" "text/javascript",
    "export.js" "text/javascript",
    "format.js" "text/javascript",
    "notice.js" "text/javascript",
    "results.js" "text/javascript",
    "state.js" "text/javascript",
    "tables.js" "text/javascript",
];

type App = State<Arc<Session>>;
type Refusal = (StatusCode, String);

pub(crate) fn router(guard: Arc<Guard>, session: Arc<Session>) -> Router {
    let prefix = guard.prefix();
    let path = |rest: &str| format!("{prefix}{rest}");
    let file =
        |(_, kind, text): (&str, &'static str, &'static str)| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let to_page = Redirect::temporary(&prefix);
    let router = FILES.into_iter().fold(Router::new(), |router, it| router.route(&path(it.0), file(it)));
    router
        .route(&prefix, file(FILES[0]))
        .route(prefix.trim_end_matches('/'), get(async move || to_page))
        .route(&path("setup"), get(setup))
        .route(&path("forecast"), post(forecast))
        .route(&path("tune"), post(tune))
        .route(&path("scenario.toml"), get(own_scenario))
        .route(&path("results/{id}/tables/{table}/{ahead}"), get(detail))
        .route(&path("results/{id}/export/{target}"), get(export))
        .route(&path("results/{id}/report/{target}"), get(report))
        .route(&path("results/{id}/scenario.toml"), get(scenario))
        .route(&path(&format!("results/{{id}}/{MIGRATION_FILE}")), get(migration))
        .with_state(session)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(guard, guard::check))
}

async fn setup(session: App) -> Response {
    Json(view::setup(&session.input)).into_response()
}

async fn forecast(session: App, Json(edits): Json<Vec<Edit>>) -> Response {
    jobs::start(move |job| session.forecast(&edits, job))
}

async fn tune(session: App, Json(edits): Json<Vec<Edit>>) -> Response {
    jobs::start(move |job| session.tune(&edits, job))
}

fn shown(session: &Session, id: u64) -> Result<Shown, Refusal> {
    session.shown(id).ok_or((StatusCode::GONE, "This result has made room for newer ones.".to_owned()))
}

fn target(name: &str) -> Result<Target, Refusal> {
    name.parse::<Target>().map_err(|error| (StatusCode::NOT_FOUND, error.to_string()))
}

async fn detail(session: App, Path((id, table, ahead)): Path<(u64, usize, usize)>) -> Result<Response, Refusal> {
    Ok(Json(view::detail(&shown(&session, id)?, table, session.input.past.as_ref(), ahead)).into_response())
}

async fn export(session: App, Path((id, name)): Path<(u64, String)>) -> Result<Response, Refusal> {
    Ok(Json(view::export(&session.input, &shown(&session, id)?, target(&name)?)).into_response())
}

async fn report(session: App, Path((id, name)): Path<(u64, String)>) -> Result<Response, Refusal> {
    Ok(download("text/html; charset=utf-8", view::report(&session.input, &shown(&session, id)?, target(&name)?)))
}

async fn own_scenario(session: App) -> Response {
    download("application/toml", (session.input.write)(&session.input.scenario))
}

async fn scenario(session: App, Path(id): Path<u64>) -> Result<Response, Refusal> {
    Ok(download("application/toml", (session.input.write)(shown(&session, id)?.after.scenario())))
}

async fn migration(session: App, Path(id): Path<u64>) -> Result<Response, Refusal> {
    Ok(download("application/sql", view::migration(&shown(&session, id)?).unwrap_or_default().to_owned()))
}

fn download(kind: &'static str, text: String) -> Response {
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, "attachment")], text).into_response()
}
