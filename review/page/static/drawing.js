// Draws what the server sent. Its text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(share * 100)}%`;
const joined = (parts, separator) => parts.filter(Boolean).join(separator);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function say(text, isError = false) {
  Object.assign(byId("status"), { textContent: text, className: isError ? "error" : "" });
}

export function entityCard(entity, { key, marked, choose } = {}) {
  const wikidata = element("a", {
    href: `https://www.wikidata.org/wiki/${encodeURIComponent(entity.entity_id)}`,
    target: "_blank",
    rel: "noreferrer",
    onclick: (event) => event.stopPropagation(),
  }, entity.entity_id);
  return element("div", { className: marked ? "entity marked" : "entity", onclick: choose },
    key && element("kbd", {}, String(key)),
    element("div", {},
      element("p", {}, element("strong", {}, entity.title), wikidata),
      element("p", {}, entity.about),
      element("p", { className: "lead faint" }, entity.lead)),
    entity.confidence !== undefined &&
      element("span", { className: "faint" }, percent(entity.confidence)));
}

function drawPhotos(ids, whyNone) {
  const photos = ids.map((id) => {
    const photo = element("img", { src: `photos/${encodeURIComponent(id)}`, alt: "A row's photo" });
    photo.onerror = async () => {
      const why = await fetch(photo.src).then((reply) => reply.json()).catch(() => ({}));
      photo.replaceWith(element("p", {}, why.error ?? "This photo cannot be opened."));
    };
    return photo;
  });
  byId("photos").replaceChildren(...(photos.length ? photos : [element("p", {}, whyNone)]));
}

const NO_PHOTOS = "This build was made without photos. If you have them, name them with --roots.";

const VERDICTS = {
  confirm: "The audit confirms the link",
  replace: "The audit rejects the linker's link",
  add: "The audit finds a link",
  drop: "The audit rejects the linker's link",
  doubt: "The audit doubts the link",
  undecided: "The audit cannot decide",
};
const FLAGS = {
  visible: "Flagged: the entity may not be visible",
  single: "Flagged: the question may fit several things",
};

function finding(heading, { confidence, reason }, isDoubt, ...remarks) {
  const sureness = confidence === null ? "" : ` (${percent(confidence)} sure)`;
  return element("p", { className: isDoubt ? "doubt" : "" },
    element("strong", {}, `${heading}${sureness}. `), joined([reason, ...remarks], " "));
}

function drawVerdict({ audit, entity_id, method }) {
  if (!audit) return byId("audit").replaceChildren();
  const isNew = audit.entity_id && audit.entity_id !== audit.linked_id;
  const isOutdated = method !== "audit" && audit.linked_id !== entity_id;
  const isDoubt = ["replace", "drop", "doubt"].includes(audit.verdict);
  return byId("audit").replaceChildren(finding(VERDICTS[audit.verdict], audit, isDoubt,
    isNew && `Its best candidate is ${audit.entity_text ?? audit.entity_id}.`,
    isOutdated && "The link has changed since the audit."));
}

export function linkDecision(item, decision) {
  const chosen = item.candidates.find((entity) => entity.entity_id === decision);
  return decision === "drop" ? "dropped" : chosen?.title ?? decision;
}

export function drawLink(item, about, choose) {
  const alike = item.alike && `with ${count(item.alike, "other link")} of the same wording`;
  byId("facts").textContent =
    joined([item.source, item.kind, count(item.records, "record"), alike], " · ");
  byId("label").textContent = item.answer;
  byId("context").textContent =
    joined([item.question, item.text !== item.answer && item.text, item.context], "\n");
  const built = item.entity_id
    ? `Linked by ${item.method}. Is it right?`
    : `Not linked (${item.reason?.replaceAll("_", " ")}). Is it one of these?`;
  byId("decision").textContent = joined([
    item.decision ? `Decided: ${linkDecision(item, item.decision)}` : built,
    item.rule && `Your table, ${item.rule}. A decision here comes first.`,
  ], "\n");
  drawVerdict(item);
  byId("accept").hidden = !item.entity_id;
  byId("candidates").replaceChildren(...item.candidates.map((entity, place) => entityCard(entity, {
    key: place + 1,
    marked: entity.entity_id === (item.decision ?? item.entity_id),
    choose: () => choose(entity),
  })));
  const noRows = "No photos: this link has no written row, and the build kept no photo of it.";
  drawPhotos(item.photos, about.has_photos ? noRows : NO_PHOTOS);
}

export function rowDecision(decision) {
  if (!decision.link_is_right) return "wrong link";
  if (!decision.is_visible) return "right, but not visible";
  return decision.question ? "right and visible, with a new question" : "right and visible";
}

export function drawRow(item, about) {
  byId("facts").textContent = `${item.source} · ${item.data_id}`;
  byId("label").textContent = item.decision?.question || item.question;
  byId("context").textContent = `The source's answer: ${item.answer}`;
  byId("decision").textContent =
    item.decision ? `Decided: ${rowDecision(item.decision)}` : "Is this the answer?";
  const flags = (item.flags ?? []).map((flag) => finding(FLAGS[flag.check], flag, true));
  byId("audit").replaceChildren(...flags);
  byId("entity").replaceChildren(entityCard(item.entity));
  drawPhotos(about.has_photos ? [item.data_id] : [], NO_PHOTOS);
}

export function drawCounts({ item, position, total, decided }) {
  const [here, all, done] = [position ?? 0, total, decided].map((n) => n.toLocaleString("en"));
  byId("counts").textContent = item ? `${here} of ${all} · ${done} decided` : `${done} decided`;
  byId("item").hidden = !item;
  byId("finished").hidden = Boolean(item);
  byId("finished").textContent =
    total ? "All are decided. Build again to use the decisions." : "There is nothing to show here.";
}

export function drawAbout(about) {
  document.title = `${about.build} · oven review`;
  byId("build").textContent = about.build;
  byId("source").append(...about.sources.map((name) => new Option(name, name)));
  byId("row-filter").hidden = !about.has_flags;
  byId("warnings").textContent = about.warnings.join("\n");
  byId("config").hidden = !about.config_lines;
  byId("config-lines").textContent = about.config_lines;
}
