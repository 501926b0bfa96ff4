"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const WINDOW = 60; // sequences and keyframes drawn on each side of the current one
const PAST = { accept: "accepted", edit: "edited", reject: "rejected" };
const flagNames = Object.keys(data.flags);

// Strings only ever become text nodes, so markup in them stays text.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

// ---- Verdicts. Each has its own storage key, so that two tabs do not overwrite each other.
// The browser keeps only the verdicts that were given in it. Those of the run come with their texts, as `stored`.

const prefixOf = (run) => `dtllm-vlt ${run} `;
const verdicts = new Map();
const texts = new Map(); // by place
const storedPlaces = [];
const placeOf = (each) => JSON.stringify([each.benchmark, each.split, each.sequence, each.frame, each.style]);
const keyOf = (each) => placeOf(each) + (each.output?.[0] ?? "");
const timeOf = (each) => (each?.time ? Date.parse(each.time) : -1);
let author = Math.random().toString(36).slice(2);
let storageFailed = false;

function readVerdicts() {
  try {
    author = localStorage["dtllm-vlt-author"] ??= author;
    for (const key of Object.keys(localStorage)) {
      const ours = data.runs.some((run) => key.startsWith(prefixOf(run)));
      if (!ours && !key.startsWith(prefixOf(data.format1Run))) continue;
      const each = JSON.parse(localStorage[key]);
      // A verdict of format 1 is kept under the run's path, where another run may be now.
      if (!ours && (each.output || texts.get(placeOf(each))?.text !== each.original)) continue;
      if (timeOf(each) >= timeOf(verdicts.get(keyOf(each)))) verdicts.set(keyOf(each), each);
    }
  } catch {
    storageFailed = true;
  }
}

function newestOn(text) {
  const [own, format1] = [verdicts.get(text.place + text.output[0]), verdicts.get(text.place)];
  const sameFrame = own && (own.output[1] === text.output[1] || !own.output[1] || !text.output[1]);
  if (sameFrame && timeOf(own) > timeOf(text.stored)) return own;
  return format1?.original === text.text && timeOf(text.stored) <= 0 ? format1 : text.stored;
}

function verdictOn(text) {
  const found = newestOn(text);
  return found && found.verdict !== "withdrawn" ? found : null;
}

function judge(text, verdict, edited = "") {
  const [benchmark, split, sequence, frame, style] = JSON.parse(text.place);
  const time = new Date(Math.max(Date.now(), timeOf(newestOn(text)) + 1)).toISOString(); // another's clock may be ahead
  const about = { benchmark, split, sequence, frame, style, original: text.text, output: text.output };
  const correction = { ...about, verdict, text: edited, time, author, seen: text.stored?.time ?? null };
  verdicts.set(keyOf(correction), correction);
  try {
    localStorage.setItem(prefixOf(data.runs[0]) + keyOf(correction), JSON.stringify(correction));
  } catch {
    storageFailed = true;
  }
}

function save() {
  const superseded = (each) => !each.output && texts.has(placeOf(each)) && newestOn(texts.get(placeOf(each))) !== each;
  const corrections = [...verdicts.values()].filter((each) => !superseded(each));
  const file = new Blob([JSON.stringify({ dtllm_vlt_corrections: data.format, corrections }, null, 1)]);
  element("a", { href: URL.createObjectURL(file), download: "corrections.json" }).click();
}

const wording = (text) => (verdictOn(text)?.verdict === "edit" ? verdictOn(text).text : text.text);

// ---- What is shown

let shown = []; // the sequences that pass the filters, each with the keyframes that do
const at = { sequence: 0, keyframe: 0, text: 0, editing: false };
const currentKeyframe = () => shown[at.sequence]?.keyframes[at.keyframe];
const currentText = () => currentKeyframe()?.texts[at.text];

function prepare() {
  for (const sequence of data.sequences) {
    sequence.searched = [...sequence.key, ...sequence.official.map((each) => each.text)].join(" ").toLowerCase();
    let weight = 0;
    for (const keyframe of sequence.keyframes) {
      for (const text of keyframe.texts) {
        text.place = JSON.stringify([...sequence.key, keyframe.frame, text.style]);
        texts.set(text.place, text);
        if (text.stored) storedPlaces.push(text.place);
        weight += text.flags.length && 2 ** -flagNames.indexOf(text.flags[0]); // flags come gravest first
      }
    }
    sequence.badness = weight / sequence.keyframes.length;
  }
  for (const name of new Set(data.sequences.map((sequence) => sequence.key[0]))) $("benchmark").add(new Option(name, name));
  for (const name of flagNames) $("filter").add(new Option(`Flag: ${name}`, name));
}

function passes(text, filter) {
  if (filter === "flagged") return text.flags.length > 0;
  if (filter === "open") return text.flags.length > 0 && !verdictOn(text);
  if (filter === "reviewed") return Boolean(verdictOn(text));
  return !filter || text.flags.includes(filter);
}

function select() {
  const [query, benchmark, filter] = [$("search").value.trim().toLowerCase(), $("benchmark").value, $("filter").value];
  shown = [];
  for (const sequence of data.sequences) {
    if (benchmark && sequence.key[0] !== benchmark) continue;
    const named = sequence.searched.includes(query);
    const wanted = (text) => passes(text, filter) && (named || wording(text).toLowerCase().includes(query));
    const keyframes = sequence.keyframes.filter((keyframe) => keyframe.texts.some(wanted));
    if (keyframes.length) shown.push({ sequence, keyframes });
  }
  if ($("order").value === "worst") shown.sort((a, b) => b.sequence.badness - a.sequence.badness);
  go({ sequence: 0, keyframe: 0, text: 0 });
}

function go(place) {
  const clamp = (index, list) => Math.max(0, Math.min(index, (list?.length ?? 0) - 1));
  Object.assign(at, { editing: false }, place);
  at.sequence = clamp(at.sequence, shown);
  at.keyframe = clamp(at.keyframe, shown[at.sequence]?.keyframes);
  at.text = clamp(at.text, currentKeyframe()?.texts);
  draw();
}

// ---- Drawing

function around(list, index, drawOne) {
  const start = Math.max(0, index - WINDOW);
  return list.slice(start, index + WINDOW + 1).map((item, offset) => drawOne(item, start + offset));
}

function draw() {
  const sequence = shown[at.sequence]?.sequence;
  const judged = new Set([...storedPlaces, ...[...verdicts.values()].map(placeOf)]);
  const reviewed = [...judged].filter((place) => texts.has(place) && verdictOn(texts.get(place))).length;
  const keyframes = shown.reduce((sum, each) => sum + each.keyframes.length, 0);
  $("status").textContent =
    `Sequences: ${shown.length} · Keyframes: ${keyframes} · Reviewed: ${reviewed}` +
    (storageFailed ? " · This browser keeps nothing: save before you leave" : "");
  $("sequences").replaceChildren(...around(shown, at.sequence, drawEntry));
  $("name").textContent = sequence ? sequence.key[2] : "Nothing matches";
  $("summary").replaceChildren(...(sequence ? drawSummary(sequence) : []));
  $("strip").replaceChildren(...around(shown[at.sequence]?.keyframes ?? [], at.keyframe, drawKeyframe));
  for (const node of document.querySelectorAll("[aria-current], .current")) node.scrollIntoView({ block: "nearest", inline: "nearest" });
  document.querySelector("textarea")?.focus();
}

function drawEntry({ sequence }, index) {
  const flagged = sequence.keyframes.filter((keyframe) => keyframe.texts.some((text) => text.flags.length)).length;
  const note = `${sequence.key[0]} ${sequence.key[1]} · ${flagged} of ${sequence.keyframes.length} flagged`;
  const properties = { ariaCurrent: index === at.sequence ? "true" : null, tabIndex: -1, onclick: () => go({ sequence: index, keyframe: 0 }) };
  return element("button", properties, sequence.key[2], element("small", {}, note));
}

function drawSummary(sequence) {
  const initial = sequence.keyframes.find((keyframe) => keyframe.frame === sequence.first)?.texts ?? [];
  return [
    ...sequence.official.map((each) => [each.level ? `official ${each.level}, from ${each.frame}` : "official", each.text]),
    ...initial.map((text) => [`initial ${text.style}`, verdictOn(text)?.verdict === "reject" ? "(rejected)" : wording(text)]),
  ].flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]);
}

function drawKeyframe(keyframe, index) {
  const alt = "The frame with its box, and the target with its mask";
  const picture = keyframe.picture && element("img", { loading: "lazy", alt, src: `${data.pictures}/${keyframe.picture}` });
  const drawn = keyframe.texts.map((text, number) => drawText(text, { keyframe: index, text: number }));
  return element("article", {}, picture, element("h3", {}, `Frame ${keyframe.frame}`), ...drawn);
}

function drawText(text, place) {
  const current = text === currentText();
  const verdict = verdictOn(text)?.verdict;
  const button = (label) => {
    const onclick = (event) => {
      event.stopPropagation();
      Object.assign(at, place);
      ACTIONS[label]();
    };
    return element("button", { tabIndex: -1, onclick }, label);
  };
  return element(
    "div",
    { className: `text ${verdict ?? ""} ${current ? "current" : ""}`, onclick: () => current || go(place) },
    element("small", {}, `dense ${text.style}`),
    ...text.flags.map((flag) => element("span", { className: "flag", title: data.flags[flag] }, flag)),
    verdict ? element("span", { className: "verdict" }, PAST[verdict]) : null,
    current && at.editing ? drawEditor(text) : element("p", {}, wording(text)),
    ...["accept", "edit", "reject", ...(verdict ? ["undo"] : [])].map(button),
  );
}

// Each keystroke is stored, so that a reload in mid-sentence loses nothing. Escape takes the edit back.
function drawEditor(text) {
  const before = verdictOn(text) ?? { verdict: "withdrawn" };
  const restore = () => judge(text, before.verdict, before.text);
  const editor = element("textarea", { value: wording(text), ariaLabel: "Corrected text" });
  editor.oninput = () => (editor.value.trim() ? judge(text, "edit", editor.value.trim().replace(/\s+/g, " ")) : restore());
  editor.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.key === "Escape") restore();
    event.preventDefault();
    go({});
  };
  return editor;
}

// ---- Input

function decide(verdict) {
  if (currentText()) judge(currentText(), verdict);
  go({});
}

const ACTIONS = {
  accept: () => (currentText() && verdictOn(currentText())?.verdict === "edit" ? go({}) : decide("accept")),
  reject: () => decide("reject"),
  undo: () => decide("withdrawn"),
  edit: () => go({ editing: true }),
};
const KEYS = {
  a: ACTIONS.accept,
  e: ACTIONS.edit,
  r: ACTIONS.reject,
  u: ACTIONS.undo,
  s: save,
  j: () => go({ sequence: at.sequence + 1, keyframe: 0 }),
  k: () => go({ sequence: at.sequence - 1, keyframe: 0 }),
  ArrowRight: () => go({ keyframe: at.keyframe + 1 }),
  ArrowLeft: () => go({ keyframe: at.keyframe - 1 }),
  ArrowDown: () => go({ text: at.text + 1 }),
  ArrowUp: () => go({ text: at.text - 1 }),
  "/": () => $("search").focus(),
};

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") && ["Enter", "Escape"].includes(event.key)) event.target.blur();
  if (event.target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("storage", readVerdicts);
addEventListener("beforeunload", (event) => storageFailed && verdicts.size && event.preventDefault());
for (const id of ["search", "benchmark", "filter", "order"]) $(id).addEventListener("input", select);
// After a choice with the mouse, the keys should drive the page and not the list.
for (const list of document.querySelectorAll("select")) list.addEventListener("click", () => (list.onchange = () => { list.onchange = null; list.blur(); }));
$("save").onclick = save;

prepare();
readVerdicts();
select();
