// Everything from a request enters the page as a text node. Nothing here builds HTML from a string.

const REFRESH_MS = 2000;
const BREAKS = {
  system: () => "the system text changed",
  tools: () => "the tools changed",
  effort: () => "the reasoning effort changed",
  message: (summary) => `message ${summary.changed_message} changed`,
  format: () => "the model's format rewrote an earlier turn",
};
const FACTS = {
  model: "Model",
  client: "Client",
  conversation: "Conversation",
  trace_id: "Trace",
  finish: "Finish",
  field: "Refused field",
  engine_status: "Engine's status",
};
const PHASES = { read_ms: "read", render_ms: "render", wait_ms: "first token", generate_ms: "generate" };

const search = document.getElementById("search");
const notice = document.getElementById("notice");
const requests = document.getElementById("requests");
const details = document.getElementById("details");
let listed = "";

/** `name` is a tag with its classes, as in "span.badge.bad". Children that are null, false or empty are skipped. */
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child) node.append(child);
  }
  return node;
}

function link(name, number, ...children) {
  const node = element(name, ...children);
  node.href = `#${number}`;
  return node;
}

const count = (number) => number.toLocaleString("en");
const duration = (ms) => (ms < 1000 ? `${ms < 10 ? ms : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
const words = (name) => name.replaceAll("_", " ");
const badge = (tone, text) => element(`span.badge.${tone}`, text);
const section = (title, ...children) => element("section", element("h3", title), ...children);
const labelled = (label, ...children) => element("div.part", element("h4", label), ...children);

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showPieces(name, pieces) {
  const nodes = pieces.map((piece) => {
    const node = piece.is_marker ? element("span.marker", piece.text) : piece.text;
    return piece.change ? element(piece.change === "added" ? "ins" : "del", node) : node;
  });
  return element(name, nodes);
}

function badges(summary) {
  const faultyCalls = new Set(summary.calls?.filter((outcome) => outcome !== "clean"));
  return [
    summary.error ? badge("bad", `${summary.status} ${words(summary.error)}`) : badge("good", `${summary.status}`),
    summary.prefix_break && badge("warn", `cache break: ${summary.prefix_break}`),
    ...[...faultyCalls].map((outcome) => badge("warn", `call ${words(outcome)}`)),
  ];
}

function showRow({ number, summary }) {
  const size = "input_tokens" in summary && `${count(summary.input_tokens)} in, ${count(summary.output_tokens)} out`;
  return link(
    "a.row",
    number,
    element("div.line", element("code", summary.request_id), element("time", new Date(summary.time).toLocaleTimeString("en-GB"))),
    element("div.quiet", [summary.client, size, duration(summary.ms)].filter(Boolean).join(" · ")),
    element("div.badges", badges(summary)),
  );
}

function showHeader({ summary, previous }) {
  const facts = Object.entries(FACTS)
    .filter(([name]) => name in summary)
    .map(([name, label]) => element("div", element("dt", label), element("dd", `${summary[name]}`)));
  const phases = Object.entries(PHASES)
    .filter(([name]) => name in summary)
    .map(([name, label]) => `${label} ${duration(summary[name])}`);
  return element(
    "header",
    element("h2", element("code", summary.request_id), element("span.badges", badges(summary))),
    element("p.quiet", [summary.route, ...phases].join(" · "), previous && [" · ", link("a", previous, "previous turn")]),
    element("dl", facts),
  );
}

function showTokens(summary) {
  if (!("input_tokens" in summary)) return null;
  const tile = (label, tokens, whole) => {
    const meter = element("progress");
    meter.max = whole || 1;
    meter.value = tokens ?? 0;
    return element("div.tile", element("h4", label), element("strong", tokens == null ? "unknown" : count(tokens)), meter);
  };
  return element(
    "div.tiles",
    tile("Prompt tokens", summary.input_tokens, summary.input_tokens),
    tile("Sent before", summary.reusable_tokens, summary.input_tokens),
    tile("Cached by the engine", summary.cached_tokens, summary.input_tokens),
    tile("Output tokens", summary.output_tokens, summary.output_tokens),
    tile("Of which reasoning", summary.reasoning_tokens, summary.output_tokens),
  );
}

function showBreak({ summary, difference }) {
  if (!summary.prefix_break) return null;
  const place = difference ? ` at token ${count(difference.position)}` : "";
  return element(
    "section.break",
    element("h3", `The prefix broke${place}: ${BREAKS[summary.prefix_break](summary)}`),
    difference ? showPieces("pre", difference.pieces) : element("p.quiet", "The previous prompt is no longer kept."),
  );
}

function showRepairs(summary) {
  const repairs = [
    ...(summary.rewrites ?? []).map((kind) => `request: ${words(kind)}`),
    ...(summary.repairs ?? []).map((kind) => `call: ${words(kind)}`),
    summary.reasoning_restored && `reasoning restored: ${summary.reasoning_restored}`,
    summary.reasoning_missing && `reasoning missing: ${summary.reasoning_missing}`,
    summary.grammar_dropped && "the engine dropped a grammar",
  ].filter(Boolean);
  return repairs.length > 0 && section("Repairs", element("div.badges", repairs.map((text) => badge("plain", text))));
}

function showExchange(exchange, index, all) {
  const label = [
    all.length > 1 ? `Engine request ${index + 1}: ${words(exchange.purpose)}` : "Raw output",
    all.some((other) => other.choice > 0) && `choice ${exchange.choice}`,
    `at most ${count(exchange.max_tokens)} tokens`,
    exchange.has_grammar && "with a grammar",
    exchange.halt && `stopped by the proxy: ${words(exchange.halt)}`,
  ];
  const ending = exchange.ending.length > 0 && showPieces("span.prefill", exchange.ending);
  return labelled(label.filter(Boolean).join(" · "), element("pre", ending, showPieces("span", exchange.output)));
}

function showAnswer(answer, index, all) {
  const choice = all.length > 1 ? `Choice ${index}: ` : "";
  const showCall = (call) =>
    labelled(
      [`${choice}Call `, element("code", call.name), " ", badge(call.outcome === "clean" ? "good" : "warn", words(call.outcome))],
      element("pre", call.arguments),
    );
  return [
    answer.reasoning && labelled(`${choice}Reasoning`, element("pre.quiet", answer.reasoning)),
    answer.text && labelled(`${choice}Text`, element("pre", answer.text)),
    ...answer.calls.map(showCall),
  ];
}

function showPrompt({ prompt, summary }) {
  let end = 0;
  const chunks = prompt.map((chunk) => {
    const node = showPieces(end < (summary.reusable_tokens ?? 0) ? "div.chunk.sent" : "div.chunk.new", chunk.pieces);
    node.dataset.token = count(end);
    end += chunk.tokens;
    return node;
  });
  const legend = element("span.legend", element("span.sent", "sent before"), element("span.new", "new"));
  return section(["Prompt", legend], element("div.prompt", chunks));
}

function showContent(request) {
  if (!request.prompt) {
    return !request.error_message && element("p.quiet", "The text is not kept: the request was relayed, left early or was too large.");
  }
  return [
    element(
      "div.columns",
      section("What the engine wrote", request.exchanges.map(showExchange)),
      section("What the client got", request.answers.flatMap(showAnswer)),
    ),
    showPrompt(request),
  ];
}

function showRequest(request) {
  return element(
    "article",
    showHeader(request),
    request.error_message && element("pre.error", request.error_message),
    showTokens(request.summary),
    showBreak(request),
    showRepairs(request.summary),
    showContent(request),
  );
}

function markSelected() {
  for (const row of requests.children) row.ariaCurrent = row.hash === location.hash ? "true" : null;
}

async function openSelected() {
  const selected = location.hash;
  markSelected();
  if (!/^#\d+$/.test(selected)) return;
  const view = await get(`requests/${selected.slice(1)}`).then(showRequest, (error) => element("p.quiet", error.message));
  if (selected !== location.hash) return;
  details.replaceChildren(view);
  // What is new in a long prompt is at its end.
  const prompt = view.querySelector(".prompt");
  const firstNew = view.querySelector(".chunk.sent + .chunk.new");
  if (firstNew) prompt.scrollTop = firstNew.offsetTop - prompt.clientHeight / 3;
}

async function refreshList() {
  const text = search.value;
  let entries;
  try {
    entries = await get(`requests?search=${encodeURIComponent(text)}`);
  } catch {
    notice.textContent = "The proxy does not answer.";
    return;
  }
  if (text !== search.value) return;
  notice.textContent = entries.length > 0 ? "" : text ? "No recent request matches." : "No request has ended yet.";
  // Rebuilding an unchanged list would take the focus from it.
  const listing = entries.map((entry) => entry.summary.time).join();
  if (listing === listed) return;
  listed = listing;
  requests.replaceChildren(...entries.map(showRow));
  markSelected();
  if (!location.hash && entries.length > 0) location.replace(`#${entries[0].number}`);
}

search.addEventListener("input", refreshList);
addEventListener("hashchange", openSelected);
setInterval(() => document.hidden || refreshList(), REFRESH_MS);
refreshList();
openSelected();
