// Which texts pass the filters, and which of them is current.

const FILTERS = ["search", "named", "benchmark", "filter", "order"];
const flagNames = Object.keys(data.flags);
let shown = []; // the sequences with a text that passes, each with those texts as `passing`
const judgedInRun = []; // places
let current = null;
let sought = null; // the search, as a pattern

const wholeWords = (words) =>
  new RegExp(`(?<![\\p{L}\\p{N}])(${words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, " ")})(?![\\p{L}\\p{N}])`, "iu");
const openFlags = (text) => (text.flags.length && verdictOn(text) ? [] : text.flags);

function prepare() {
  for (const sequence of data.sequences) {
    sequence.texts = sequence.keyframes.flatMap((keyframe) =>
      keyframe.texts.map((text) => {
        const place = JSON.stringify([...sequence.key, keyframe.frame, text.style]);
        texts.set(place, text);
        if (text.stored) judgedInRun.push(place);
        return Object.assign(text, { place, keyframe, sequence });
      }),
    );
    const weight = (text) => text.flags.length && 2 ** -flagNames.indexOf(text.flags[0]); // flags come gravest first
    sequence.badness = sequence.texts.reduce((sum, text) => sum + weight(text), 0) / sequence.keyframes.length;
  }
}

function passingOf(sequence) {
  const filter = $("filter").value;
  const passes = (text) => {
    if (filter === "reviewed") return verdictOn(text);
    return filter === "flagged" ? openFlags(text).length : !filter || openFlags(text).includes(filter);
  };
  return sequence.texts.filter((text) => passes(text) && (!sought || sought.test(wording(text))));
}

function select() {
  const [words, named, benchmark] = ["search", "named", "benchmark"].map((id) => $(id).value.trim());
  sought = words ? wholeWords(words) : null;
  shown = data.sequences.filter((sequence) => {
    const wanted = (!benchmark || sequence.key[0] === benchmark) && sequence.key[2].toLowerCase().includes(named.toLowerCase());
    sequence.passing = wanted ? passingOf(sequence) : [];
    return sequence.passing.length;
  });
  if ($("order").value === "worst") shown.sort((a, b) => b.badness - a.badness);
  if (!current?.sequence.passing.includes(current)) current = shown[0]?.passing[0];
}

// After verdicts on the current sequence. If the current text no longer passes, the next that does takes its place.
function reselect() {
  const { sequence } = current;
  const later = sequence.texts.slice(sequence.texts.indexOf(current));
  sequence.passing = passingOf(sequence);
  current = later.find((text) => sequence.passing.includes(text)) ?? sequence.passing.at(-1);
  if (current) return;
  const at = shown.indexOf(sequence);
  shown.splice(at, 1);
  current = (shown[at] ?? shown.at(-1))?.passing[0];
}

const nextSequence = (step) => shown[shown.indexOf(current.sequence) + step]?.passing[0];

function nextText(step) {
  const { passing } = current.sequence;
  return passing[passing.indexOf(current) + step] ?? shown[shown.indexOf(current.sequence) + step]?.passing.at(step > 0 ? 0 : -1);
}

function nextKeyframe(step) {
  const { passing } = current.sequence;
  const keyframes = [...new Set(passing.map((text) => text.keyframe))];
  const own = passing.filter((text) => text.keyframe === keyframes[keyframes.indexOf(current.keyframe) + step]);
  return own.find((text) => text.style === current.style) ?? own[0];
}
