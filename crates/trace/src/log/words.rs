//! The labels of vacuum's messages, in English and in the translations of PostgreSQL 15.
//!
//! Translations keep the order of the figures, and leave some lines in English. So all labels are searched for at once.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// A line of an entry's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Pages,
    Tuples,
    Cutoff,
    Frozen,
    VisibilityMap,
    DeadItems,
    DeadItemsAtFailsafe,
    Index,
    Delay,
    Io,
    Buffers,
    Wal,
    Memory,
    Cpu,
    /// `VACUUM VERBOSE` up to 14 has these two in the place of the first two.
    Found,
    NotRemovable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    /// Starts a message of any kind.
    Level,
    /// Starts an English first line, or the context of an error.
    Opening,
    /// `index scans`, which ends a first line.
    Scans,
    Body(Part),
    /// `VACUUM VERBOSE` starts on a table.
    Vacuuming,
    ScannedIndex,
    Analyze,
    Cancelled,
    Skipped,
    HorizonWarning,
    WraparoundWarning,
    /// A first line in a language that is not read.
    Foreign(&'static str),
}

#[rustfmt::skip]
const LABELS: &[(Label, &[&str])] = &[
    (Label::Level, &[
        "LOG:", "INFO:", "ERROR:", "WARNING:", ",LOG,", ",INFO,", ",ERROR,", ",WARNING,", "LOGG:", "СООБЩЕНИЕ:",
        "ЗАПИСУВАННЯ:", "로그:", "日志:",
    ]),
    (Label::Opening, &["automatic vacuum", "automatic aggressive"]),
    (Label::Scans, &[
        ": index scans:", ": Index-Scans:", ": recorridos de índice:", "parcours d'index", ": scansioni di indici:",
        ": scan di indici:", ": scansioni dell'indice:", ": インデックススキャン:", ": 인덱스 탐색:",
        ": сканирований индекса:", ": indexskanningar:", ": сканувань індексу:", ": сканування індексу:", "：索引扫描：",
    ]),
    (Label::Body(Part::Pages), &[
        "pages:", "Seiten:", "páginas:", "pages :", "pagine:", "ページ:", "페이지:", "страниц удалено:", "sidor:",
        "сторінок:", "页面：",
    ]),
    (Label::Body(Part::Tuples), &[
        "tuples:", "Tupel:", "tuplas:", "lignes :", "tuple:", "タプル:", "튜플:", "версий строк: удалено:", "tupler:",
        "кортежів:", "元组：",
    ]),
    (Label::Body(Part::Cutoff), &[
        "removable cutoff:", "entfernbare Obergrenze:", "punto de corte de removible:", "cutoff rimovibile:",
        "削除可能限界:", "삭제 가능한 컷오프:", "XID отсечки удаления:", "gräns för borttagning:", "Видалення вирізу:",
    ]),
    (Label::Body(Part::Frozen), &["frozen:"]),
    (Label::Body(Part::VisibilityMap), &["visibility map:"]),
    (Label::Body(Part::DeadItems), &[
        "index scan needed:", "index scan not needed:", "index scan bypassed:",
        "Index-Scan benötigt:", "Index-Scan nicht benötigt:", "Index-Scan umgangen:",
        "de índice necesario:", "de índice no necesario:", "de índice pasado por alto:",
        "parcours d'index nécessaire :", "parcours d'index non nécessaire :", "parcours d'index contourné :",
        "dell'indice necessaria:", "dell'indice non necessaria:", "dell'indice ignorata:",
        "スキャンが必要です:", "スキャンは不要です:", "スキャンはスキップされました:",
        "검사 필요함:", "검사 필요 없음:", "검사 통과됨:",
        "индекса требуется:", "индекса не требуется:", "индекса пропущено:",
        "index-scan behövdes:", "index-scan behövdes inte:", "index-scan överhoppad:",
        "індексу потрібне:", "індексу не потрібне:", "індексу пропущено:",
    ]),
    (Label::Body(Part::DeadItemsAtFailsafe), &[
        "bypassed by failsafe:", "durch Ausfallsicherung:", "a modo failsafe:", "parcours d'index contourné par failsafe :",
        "bypassata da failsafe:", "スキャンがスキップされました:", "의해 인덱스 검사 통과됨:", "из-за защиты:",
        "av felsäkerhetsfunktion:", "безпечно пропущено:",
    ]),
    (Label::Body(Part::Index), &[
        ": pages:", ": Seiten:", ": páginas:", ": blocs :", ": pagine:", ": ページ数:", " 인덱스: 페이지:",
        ": всего страниц:", ": sidor:", ": сторінок:",
    ]),
    (Label::Body(Part::Delay), &["delay time:"]),
    (Label::Body(Part::Io), &[
        "I/O timings:", "I/O-Zeitmessungen:", "tiempos de E/S:", "chronométrage I/O :", "Temporizzazione I/O:",
        "I/O時間:", "I/O 속도:", "время ввода/вывода:", "I/O-timing:", "час вводу-виведення:",
    ]),
    (Label::Body(Part::Buffers), &[
        "buffer usage:", "Puffer-Verwendung:", "uso de búfers:", "utilisation du cache :", "utilizzo del buffer:",
        "バッファ使用:", "버퍼 사용량:", "использование буфера:", "bufferanvändning:", "використання буфера:", "缓冲区使用：",
    ]),
    (Label::Body(Part::Wal), &[
        "WAL usage:", "WAL-Benutzung:", "uso de WAL:", "utilisation des WAL :", "Utilizzo WAL:", "WAL使用量:", "WAL 사용량:",
        "использование WAL:", "WAL-användning:", "Використання WAL:",
    ]),
    (Label::Body(Part::Memory), &["dead item storage"]),
    (Label::Body(Part::Cpu), &["CPU:", "CPU ", "ЦП:"]),
    (Label::Body(Part::Found), &["\": found "]),
    (Label::Body(Part::NotRemovable), &["dead row versions cannot be removed"]),
    (Label::Vacuuming, &["vacuuming \""]),
    (Label::ScannedIndex, &["scanned index "]),
    (Label::Analyze, &[
        "automatic analyze", "automatisches Analysieren", "análisis automático", "ANALYZE automatique",
        "analisi automatica", "自動ANALYZE", "자동 분석", "автоматический анализ", "automatisk analys",
        "автоматичний аналіз", "自动分析",
    ]),
    (Label::Cancelled, &[
        "canceling autovacuum task", "storniere Autovacuum", "cancelando tarea de autovacuum", "tâche d'autovacuum",
        "task di autovacuum", "自動VACUUM処理をキャンセル", "자동 청소 작업을 취소", "отмена задачи автоочистки",
        "avbryter autovacuum", "скасування завдання автоочистки", "取消自动清理",
    ]),
    (Label::Skipped, &["skipping vacuum of"]),
    (Label::HorizonWarning, &["oldest xmin is far in the past", "freezing tuples is far in the past"]),
    (Label::WraparoundWarning, &["must be vacuumed within", "must be vacuumed before", "is not accepting commands"]),
    (Label::Foreign("Georgian"), &["მომტვერსასრუტება"]),
    (Label::Foreign("Polish"), &["automatyczne odkurzanie"]),
    (Label::Foreign("Portuguese"), &["limpeza automática da tabela"]),
];

/// Words of a first line.
pub(super) const AUTOMATIC: &[&str] = &["automati", "automáti", "自動", "자동", "автомат", "自动"];
pub(super) const FINISHED: &[&str] =
    &["finished", "beende", "terminó", "fin du", "ultimato", "完了", "끝남", "закончена", "avslutade", "закінчено"];
pub(super) const AGGRESSIVE: &[&str] = &["aggressiv", "agresiv", "agressif", "積極的", "적극적", "агрес", "积极"];
pub(super) const WRAPAROUND: &[&str] =
    &["wraparound", "Überlauf", "rebouclage", "avvolgimento", "防止", "겹침", "зацикл"];

/// The languages that are read, for messages.
pub(super) const LANGUAGES: &str =
    "English, Chinese, French, German, Italian, Japanese, Korean, Russian, Spanish, Swedish and Ukrainian";

/// A label in a line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub(super) label: Label,
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) is_english: bool,
}

static SEARCH: LazyLock<(AhoCorasick, Vec<(Label, bool)>)> = LazyLock::new(|| {
    let search = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .build(LABELS.iter().flat_map(|(_, texts)| *texts))
        .expect("a few hundred short patterns are within every limit");
    (search, LABELS.iter().flat_map(|(label, texts)| (0..texts.len()).map(|at| (*label, at == 0))).collect())
});

/// The labels of a line, from left to right.
pub(super) fn labels(line: &str) -> impl Iterator<Item = Found> {
    let (search, meanings) = &*SEARCH;
    search.find_iter(line).map(|found| {
        let (mut label, is_english) = meanings[found.pattern()];
        // Behind a wrapper's colon, and not an index's name, it is the heap's line.
        if label == Label::Body(Part::Index) && !line[..found.start()].ends_with(super::head::QUOTES) {
            label = Label::Body(Part::Pages);
        }
        Found { label, start: found.start(), end: found.end(), is_english }
    })
}
