// Verdicts. The browser keeps only those that were given or loaded in it; the run's come with their texts, as `stored`.
// Each has its own storage key, so that two tabs do not overwrite each other.

const prefixOf = (run) => `dtllm-vlt ${run} `;
const verdicts = new Map();
const texts = new Map(); // by place
const placeOf = (each) => JSON.stringify([each.benchmark, each.split, each.sequence, each.frame, each.style]);
const keyOf = (each) => placeOf(each) + (each.output?.[0] ?? "");
const timeOf = (each) => (each?.time ? Date.parse(each.time) : -1);
const UNDO_STEPS = 50;
let author = Math.random().toString(36).slice(2);
let storageFailed = false;

function stored(work) {
  try {
    return work();
  } catch {
    storageFailed = true;
  }
}

// What belongs to the page and not to a text: its place, an open editor, the steps to undo, the time of the last save.
const notes = {
  kept: {},
  get: (name) => stored(() => JSON.parse(localStorage.getItem(`dtllm-vlt-${name} ${data.runs[0]}`))) ?? notes.kept[name],
  set(name, value) {
    notes.kept[name] = value;
    stored(() => localStorage.setItem(`dtllm-vlt-${name} ${data.runs[0]}`, JSON.stringify(value)));
  },
};

function readVerdicts() {
  stored(() => {
    author = localStorage["dtllm-vlt-author"] ??= author;
    verdicts.clear();
    for (const key of Object.keys(localStorage)) {
      const ours = data.runs.some((run) => key.startsWith(prefixOf(run)));
      if (!ours && !key.startsWith(prefixOf(data.format1Run))) continue;
      const each = JSON.parse(localStorage[key]);
      // A verdict of format 1 is kept under the run's path, where another run may be now.
      if (!ours && (each.output || texts.get(placeOf(each))?.text !== each.original)) continue;
      if (timeOf(each) >= timeOf(verdicts.get(keyOf(each)))) verdicts.set(keyOf(each), each);
    }
  });
}

function keep(key, correction) {
  const name = prefixOf(data.runs[0]) + key;
  if (correction) verdicts.set(key, correction);
  else verdicts.delete(key);
  stored(() => (correction ? localStorage.setItem(name, JSON.stringify(correction)) : localStorage.removeItem(name)));
}

const keyOfText = (text) => text.place + text.output[0];

function newestOn(text) {
  if (!verdicts.size) return text.stored;
  const [own, untied] = [verdicts.get(keyOfText(text)), verdicts.get(text.place)];
  const sameFrame = own && (own.output[1] === text.output[1] || !own.output[1] || !text.output[1]);
  if (sameFrame && timeOf(own) > timeOf(text.stored)) return own;
  return untied?.original === text.text && timeOf(text.stored) <= Math.max(0, timeOf(untied)) ? untied : text.stored;
}

function verdictOn(text) {
  const found = newestOn(text);
  return found && found.verdict !== "withdrawn" ? found : null;
}

const wording = (text) => (verdictOn(text)?.verdict === "edit" ? verdictOn(text).text : text.text);

function judge(text, verdict, edited = "") {
  const [benchmark, split, sequence, frame, style] = JSON.parse(text.place);
  const newest = newestOn(text);
  const time = new Date(Math.max(Date.now(), timeOf(newest) + 1)).toISOString(); // another's clock may be ahead
  const seen = (newest?.author && newest.author !== author ? newest.time : text.stored?.time) ?? null;
  const about = { benchmark, split, sequence, frame, style, original: text.text, output: text.output };
  keep(keyOfText(text), { ...about, verdict, text: edited, time, author, seen });
}

// One step that can be undone: a list of [text, verdict, edited text].
function act(changes) {
  const step = changes.map(([text, ...given]) => {
    const before = { place: text.place, own: verdicts.get(keyOfText(text)), shown: verdictOn(text) };
    judge(text, ...given);
    return { ...before, time: verdicts.get(keyOfText(text)).time };
  });
  if (step.length) notes.set("undo", [...(notes.get("undo") ?? []), step].slice(-UNDO_STEPS));
}

// Returns the texts that it changed. A verdict that may have left in a file is overruled, and any other is forgotten.
function undo() {
  const steps = notes.get("undo") ?? [];
  const step = (steps.pop() ?? []).filter((each) => texts.has(each.place));
  notes.set("undo", steps);
  return step.map(({ place, own, shown, time }) => {
    const text = texts.get(place);
    if (Date.parse(time) > (notes.get("saved") ?? 0)) keep(keyOfText(text), own);
    else if (timeOf(text.stored) <= Date.parse(time)) judge(text, shown?.verdict ?? "withdrawn", shown?.text ?? "");
    return text;
  });
}

function save() {
  const superseded = (each) => !each.output && texts.has(placeOf(each)) && newestOn(texts.get(placeOf(each))) !== each;
  const corrections = [...verdicts.values()].filter((each) => !superseded(each));
  const file = new Blob([JSON.stringify({ dtllm_vlt_corrections: data.format, corrections }, null, 1)]);
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "corrections.json" }).click();
  notes.set("saved", corrections.reduce((latest, each) => Math.max(latest, timeOf(each)), 0));
}

// Returns how many of the file's verdicts are about texts on this page, and how many it has.
function load(content) {
  const { dtllm_vlt_corrections: format, corrections } = JSON.parse(content.replace(/^\ufeff/, ""));
  const isWhole = (each) =>
    ["accept", "reject", "withdrawn"].includes(each.verdict) || (each.verdict === "edit" && each.text.trim());
  if (!(format <= data.format) || !corrections.every(isWhole)) throw new Error("not a corrections file");
  const fitting = corrections.filter((each) => {
    const text = texts.get(placeOf(each));
    return text && (each.output ? each.output[0] === text.output[0] : each.original === text.text);
  });
  for (const each of fitting) if (timeOf(each) >= timeOf(verdicts.get(keyOf(each)))) keep(keyOf(each), each);
  return [fitting.length, corrections.length];
}
