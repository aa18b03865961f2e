// The cache's tiers: how well the hot one serves, what moves between them, and what they cost.

import { byId, element, show } from "./elements.js";
import { errors, name, shareBar, showTable } from "./tables.js";
import { tile } from "./tiles.js";
import * as units from "./units.js";

const STATES = {
  serving: ["good", "Serving"],
  full: ["warning", "Disk full"],
  failed: ["bad", "Failed"],
};

const ORIGIN_UNKNOWN =
  "The origin counts as holding only what is cached. For the whole bill, set cache.origin.size.";

function state(tier) {
  const [tone, words] = STATES[tier.state] ?? ["quiet", tier.state];

  return element("span", `state ${tone}`, words);
}

function fill(tier) {
  if (tier.capacity_bytes === 0) return element("span", "quiet", "no limit");
  return shareBar(Math.min(tier.used_bytes / tier.capacity_bytes, 1), "series-3");
}

const COLUMNS = [
  { title: "Tier", text: true, cell: (tier) => name(tier.name) },
  { title: "State", text: true, cell: state },
  { title: "Holds", cell: (tier) => units.bytes(tier.used_bytes) },
  { title: "Of", cell: (tier) => units.bytes(tier.capacity_bytes || null) },
  { title: "Fill", cell: fill },
  { title: "Latency", cell: (tier) => units.duration(tier.latency_seconds) },
  { title: "Read", cell: (tier) => units.bytes(tier.read_bytes) },
  { title: "Moved up to it", cell: (tier) => units.bytes(tier.promoted_bytes) },
  { title: "Down to it", cell: (tier) => units.bytes(tier.demoted_bytes) },
  { title: "Outages", cell: (tier) => errors(tier.outages, "bad") },
  { title: "Price a GB", cell: (tier) => units.money(tier.price) },
];

function hitTile({ recent, tiering }) {
  const overall = tiering.hot_hit_rate;
  const note = overall === null ? "Nothing read yet" : `${units.percent(overall)} in all`;
  const value = units.percent(units.hotHitRate(recent));

  return tile("hot-hits", "Hot-tier hit rate, last 10 s", value, note);
}

function movedTile({ totals, tiering }) {
  const moved = units.bytes(totals.promoted_bytes + totals.demoted_bytes);
  const notes = [`${units.bytes(totals.promoted_bytes)} up`];

  notes.push(`${units.bytes(totals.demoted_bytes)} down`);
  if (tiering.waiting_moves > 0) notes.push(`${units.count(tiering.waiting_moves)} waiting`);
  if (tiering.failed_moves > 0) notes.push(`${units.count(tiering.failed_moves)} failed`);

  return tile("moved", "Moved between tiers", moved, notes.join(", "));
}

function billTile({ tiering }) {
  const title = tiering.bills_uncached_data ? "Monthly bill" : "Monthly bill, of cached data only";
  const share = units.ratio(tiering.monthly_cost, tiering.all_hot_cost);
  const against = `${units.percent(share)} of ${units.money(tiering.all_hot_cost)}`;
  const note = share === null ? "Nothing is stored yet" : `${against} for all in the hot tier`;

  return tile("bill", title, units.money(tiering.monthly_cost), note);
}

function pinTile({ tiering: { pins } }) {
  const limit = `of ${units.bytes(pins.limit_bytes)}, ${units.counted(pins.count, "pin")}`;
  const note = pins.troubled > 0 ? `${limit}, ${pins.troubled} in trouble` : limit;

  return tile("pinned", "Pinned", units.bytes(pins.bytes), note, pins.troubled > 0 ? "warning" : "");
}

export function showTiers(status) {
  const { policy, tiers } = status.tiering;
  const cautions = tiers
    .filter((tier) => tier.trouble !== null)
    .map((tier) => element("p", "bad", `${tier.name}: ${tier.trouble}`));
  const tiles = [hitTile, movedTile, billTile, pinTile].map((make) => make(status));

  if (!status.tiering.bills_uncached_data) cautions.push(element("p", "quiet", ORIGIN_UNKNOWN));

  // Between memory, one folder and the origin, nothing migrates.
  byId("tier-charts").hidden = tiers.length <= 3;

  show(byId("tier-policy"), [element("span", "tag", `policy: ${policy}`)]);
  show(byId("tier-tiles"), tiles);
  show(byId("tier-cautions"), cautions);
  showTable("tiers", COLUMNS, tiers, "");
}

export function clearTiers() {
  for (const id of ["tier-policy", "tier-tiles", "tier-cautions", "tiers"])
    byId(id).replaceChildren();
}
