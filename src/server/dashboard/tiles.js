// The row of headline figures.

import { byId, element, show } from "./elements.js";
import * as units from "./units.js";

// Pending writes that are older than this have met with trouble.
const LATE_SECONDS = 60;

export function tile(id, title, value, note, tone = "") {
  const [number, unit] = value.split(" ");
  const parts = unit ? [number, " ", element("span", "unit", unit)] : [number];
  const made = element(
    "article",
    "card tile",
    element("h2", "", title),
    element("p", `value ${tone}`, ...parts),
    element("p", "hint", note),
  );

  made.id = id;
  return made;
}

function recently(title) {
  return `${title}, last 10 s`;
}

function requestTile({ recent, totals }) {
  const value = units.frequency(units.ratio(recent.requests, recent.seconds));
  const failed = totals.server_errors > 0 ? `, ${units.count(totals.server_errors)} failed` : "";
  const note = `${units.count(totals.requests)} in all${failed}`;

  return tile("requests", recently("Requests"), value, note, recent.server_errors > 0 ? "bad" : "");
}

function cacheTile({ levels, totals }) {
  const tier = levels.cache_folder_capacity_bytes > 0 ? "folder" : "memory";
  const title = tier === "folder" ? "Cache on disk" : "Cache in memory";
  const capacity = units.bytes(levels[`cache_${tier}_capacity_bytes`]);
  const note = `of ${capacity}, ${units.counted(totals.cache_evictions, "eviction")}`;

  return tile("cache", title, units.bytes(levels[`cache_${tier}_bytes`]), note);
}

function pendingTile({ levels }) {
  const age = units.age(levels.pending_age_seconds);
  const waiting = `${units.bytes(levels.pending_bytes)}, the oldest ${age}`;
  const note = levels.pending_objects > 0 ? waiting : "All are at their origin";
  const tone = levels.pending_age_seconds > LATE_SECONDS ? "warning" : "";

  return tile("pending", "Pending writes", units.count(levels.pending_objects), note, tone);
}

function nodeTiles(status) {
  const { recent, totals } = status;
  const speedTile = (id, title, name) => {
    const speed = units.speed(units.ratio(recent[name], recent.seconds));

    return tile(id, recently(title), speed, `${units.bytes(totals[name])} in all`);
  };
  const overall = units.hitRate(totals);
  const hitNote = overall === null ? "Nothing read yet" : `${units.percent(overall)} in all`;

  return [
    speedTile("sent", "To clients", "sent_bytes"),
    speedTile("fetched", "From origins", "origin_bytes"),
    tile("hits", recently("Hit rate"), units.percent(units.hitRate(recent)), hitNote),
    requestTile(status),
    cacheTile(status),
    pendingTile(status),
  ];
}

function boundTiles({ totals }) {
  const note = "Since the node started";

  return [
    tile("sent", "To clients", units.bytes(totals.sent_bytes), note),
    tile("received", "From clients", units.bytes(totals.received_bytes), note),
    tile("hits", "Hit rate", units.percent(units.hitRate(totals)), note),
    tile("requests", "Requests", units.count(totals.requests), note),
  ];
}

export function showTiles(status) {
  show(byId("tiles"), status.bound ? boundTiles(status) : nodeTiles(status));
}
