//! What each path answers. All of them lie under the token.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use vacsim_advisor::Comparison;
use vacsim_change::Target;
use vacsim_render::html;

use crate::edits::Edit;
use crate::guard::{self, Guard};
use crate::jobs::Jobs;
use crate::session::{Session, Shown};
use crate::view;

/// Room for over a thousand changed controls.
const MAX_BODY_BYTES: usize = 128 << 10;

macro_rules! files {
    ($($name:literal $kind:literal,)*) => {
        [$(($name, concat!($kind, "; charset=utf-8"), include_str!(concat!("../page/", $name)))),*]
    };
}

/// Each file of the page, with its type and its text. The first is the page itself.
const FILES: [(&str, &str, &str); 12] = files![
    "index.html" "text/html",
    "style.css" "text/css",
    "main.js" "text/javascript",
    "api.js" "text/javascript",
    "chart.js" "text/javascript",
    "controls.js" "text/javascript",
    "dom.js" "text/javascript",
    "export.js" "text/javascript",
    "format.js" "text/javascript",
    "results.js" "text/javascript",
    "state.js" "text/javascript",
    "tables.js" "text/javascript",
];

#[derive(Clone)]
struct App {
    session: Arc<Session>,
    jobs: Arc<Jobs>,
}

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
        .route(&path("results/{id}/charts/{table}"), get(charts))
        .route(&path("results/{id}/script/{target}"), get(script))
        .route(&path("results/{id}/scenario.toml"), get(scenario))
        .route(&path("results/{id}/report.html"), get(report))
        .with_state(App { session, jobs: Arc::default() })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(guard, guard::check))
}

async fn setup(State(app): State<App>) -> Response {
    Json(view::setup(app.session.scenario(), app.session.source())).into_response()
}

async fn forecast(State(app): State<App>, Json(edits): Json<Vec<Edit>>) -> Response {
    app.jobs.start(move |job| app.session.forecast(&edits, job))
}

async fn tune(State(App { session, jobs }): State<App>, Json(edits): Json<Vec<Edit>>) -> Response {
    jobs.start(move |job| session.tune(&edits, job))
}

impl App {
    fn shown(&self, id: u64) -> Result<Shown, Refusal> {
        let gone = "This result has made room for newer ones. Reload the page.";
        self.session.shown(id).ok_or((StatusCode::GONE, gone.to_owned()))
    }
}

async fn charts(State(app): State<App>, Path((id, table)): Path<(u64, usize)>) -> Result<Response, Refusal> {
    let shown = app.shown(id)?;
    Ok(Json(view::charts(&shown.baseline, shown.variant.as_deref(), table)).into_response())
}

async fn script(State(app): State<App>, Path((id, target)): Path<(u64, String)>) -> Result<Response, Refusal> {
    let target = target.parse::<Target>().map_err(|error| (StatusCode::NOT_FOUND, error.to_string()))?;
    let shown = app.shown(id)?;
    Ok(Json(view::script(&shown.baseline, shown.latest(), target)).into_response())
}

async fn scenario(State(app): State<App>, Path(id): Path<u64>) -> Result<Response, Refusal> {
    Ok(download("application/toml", app.shown(id)?.latest().scenario().to_toml()))
}

async fn report(State(app): State<App>, Path(id): Path<u64>) -> Result<Response, Refusal> {
    let (Shown { baseline, variant, .. }, source) = (app.shown(id)?, app.session.source());
    let page = match variant {
        Some(variant) => html::compare(&Comparison::between(&baseline, &variant), source),
        None => html::run(baseline.scenario(), &baseline.outcome().report, &baseline.outcome().findings, source),
    };
    Ok(download("text/html; charset=utf-8", page.html))
}

fn download(kind: &'static str, text: String) -> Response {
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, "attachment")], text).into_response()
}
