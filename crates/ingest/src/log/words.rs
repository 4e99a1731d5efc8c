//! The labels of vacuum's messages, in English and in the translations of PostgreSQL 15.
//!
//! Translations keep the order of the figures, and leave some lines in English. So all labels are searched for at once.

use std::sync::LazyLock;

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
    /// `must be vacuumed within` so many XIDs.
    XidCountdown,
    /// `must be vacuumed before` so many more multixacts, or members.
    MultixactCountdown,
    /// New XIDs or multixacts are refused.
    Stop,
    /// The end of `multixact "members" limit exceeded`.
    LimitExceeded,
    MultixactHorizonWarning,
    Failsafe,
    WorkerNotStarted,
    /// The context of an error in one of vacuum's phases.
    PhaseContext,
    /// A first line in a language that is not read.
    Foreign(&'static str),
}

#[rustfmt::skip]
const LABELS: &[(Label, &[&str])] = &[
    (Label::Level, &[
        "LOG:", "INFO:", "ERROR:", "WARNING:", ",LOG,", ",INFO,", ",ERROR,", ",WARNING,", "LOGG:", "СООБЩЕНИЕ:",
        "FATAL:", ",FATAL,", "PANIC:", "ЗАПИСУВАННЯ:", "로그:", "日志:", "DZIENNIK:", "WARNUNG:", "FEHLER:", "ATTENTION:",
        "ERREUR:", "ATTENZIONE:", "ERRORE:", "PRECAUCIÓN:", "AVISO:", "ERRO:", "VARNING:", " FEL:", "OSTRZEŻENIE:", "BŁĄD:",
        "ПРЕДУПРЕЖДЕНИЕ:", "ОШИБКА:", "ПОПЕРЕДЖЕННЯ:", "ПОМИЛКА:", "경고:", "오류:", "警告:", "错误:",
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
    (Label::XidCountdown, &["must be vacuumed within"]),
    (Label::MultixactCountdown, &["must be vacuumed before"]),
    (Label::Stop, &["is not accepting commands"]),
    (Label::LimitExceeded, &["\" limit exceeded"]),
    (Label::MultixactHorizonWarning, &["oldest multixact is far in the past", "freezing multixacts is far in the past"]),
    (Label::Failsafe, &["bypassing nonessential maintenance"]),
    (Label::WorkerNotStarted, &[
        "worker took too long to start", "could not fork autovacuum", "autovacuum not started because",
        "autovacuum worker started without a worker entry", "no slot available for new autovacuum worker",
    ]),
    (Label::PhaseContext, &[
        "while scanning block", "while scanning relation", "while vacuuming block", "while vacuuming relation",
        "while vacuuming index", "while cleaning up index", "while truncating relation",
    ]),
    (Label::Foreign("Georgian"), &["მომტვერსასრუტება"]),
    (Label::Foreign("Polish"), &["automatyczne odkurzanie"]),
    (Label::Foreign("Portuguese"), &["limpeza automática da tabela"]),
];

/// The last is what is left of a guillemet in Latin-1.
pub(super) const QUOTES: [char; 6] = ['"', '«', '»', '“', '”', '\u{fffd}'];

/// Words of a first line.
pub(super) const AUTOMATIC: &[&str] = &["autom", "自動", "자동", "автомат", "自动"];
pub(super) const FINISHED: &[&str] =
    &["finished", "beende", "termin", "fin du", "ultimato", "完了", "끝남", "закончена", "avslutade", "закінчено"];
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

const HASH_BITS: u32 = 14;

/// A label's text, and whether that is the English one.
type Spelling = (String, Label, bool);

/// The labels by the hash of their first four bytes. Unlike an automaton's steps, the lookups at neighbouring bytes do
/// not wait for each other, and the search is most of the time that a log takes.
struct Search {
    /// Positions in `buckets`, whose first is empty.
    slots: [u8; 1 << HASH_BITS],
    /// The longest first.
    buckets: Vec<Vec<Spelling>>,
}

fn slot(start: &[u8]) -> usize {
    (u32::from_le_bytes([start[0], start[1], start[2], start[3]]).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS))
        as usize
}

/// A label, and what is left of it when a log in Latin-1 has lost its accented letters.
fn spellings(text: &str) -> impl Iterator<Item = String> {
    let lossy = text.replace(|c| ('\u{80}'..='\u{ff}').contains(&c), "\u{fffd}");
    [(lossy != text).then_some(lossy), Some(text.to_owned())].into_iter().flatten()
}

static SEARCH: LazyLock<Search> = LazyLock::new(|| {
    let mut search = Search { slots: [0; 1 << HASH_BITS], buckets: vec![Vec::new()] };
    for (label, texts) in LABELS {
        for (position, text) in texts.iter().enumerate().flat_map(|(at, text)| spellings(text).map(move |t| (at, t))) {
            let bucket = &mut search.slots[slot(text.as_bytes())];
            if *bucket == 0 {
                *bucket = search.buckets.len().try_into().expect("the labels start in fewer than 256 ways");
                search.buckets.push(Vec::new());
            }
            search.buckets[usize::from(*bucket)].push((text, *label, position == 0));
        }
    }
    search.buckets.iter_mut().for_each(|bucket| bucket.sort_by_key(|(text, ..)| std::cmp::Reverse(text.len())));
    search
});

/// The labels of a line, from left to right.
pub(super) fn labels(line: &str) -> impl Iterator<Item = Found> {
    let (Search { slots, buckets }, bytes, mut at) = (&*SEARCH, line.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = at + bytes[at..].windows(4).position(|window| slots[slot(window)] != 0)?;
            let (bucket, rest) = (&buckets[usize::from(slots[slot(&bytes[start..])])], &bytes[start..]);
            let ends_alike = |text: &[u8]| rest.get(text.len() - 1) == text.last();
            at = start + 1;
            let found =
                bucket.iter().find(|(text, ..)| ends_alike(text.as_bytes()) && rest.starts_with(text.as_bytes()));
            let Some(&(ref text, mut label, is_english)) = found else { continue };
            // Behind a wrapper's colon, and not an index's name, it is the heap's line.
            if label == Label::Body(Part::Index) && !line[..start].ends_with(QUOTES) {
                label = Label::Body(Part::Pages);
            }
            at = start + text.len();
            return Some(Found { label, start, end: at, is_english });
        }
    })
}
