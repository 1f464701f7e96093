// One row on the tablet. Its size changes only in `reshape()`, which the list calls when nobody is touching
// it.

import { path, rows } from "../lib/api.js";
import { action, button, lock } from "../lib/buttons.js";
import { fill, h, redraw, uniqueId } from "../lib/dom.js";
import { showErrors, values } from "../lib/forms.js";
import { t, tParts } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { me } from "../lib/me.js";
import { learn } from "../lib/my-rows.js";
import { badge, words } from "../lib/parts.js";
import { isAcknowledgedAlarm, titleOf, waitingSince } from "../lib/row-kinds.js";
import { land } from "../lib/steady.js";
import { since } from "../lib/time.js";
import { answersFor } from "./answers.js";
import { showDetails } from "./details.js";
import { facetsShown } from "./raised.js";
import { unitIdsOf, unitList } from "./units.js";

const shapeOf = (row) => toJson([row.metadata.decisions, row.formSchema, facetsShown(row)]);

function epitaph(row) {
  if (!row) return t("No longer waiting for you");
  if (row.status !== "resolved") return words(row.status);
  const { decision, received, units } = row.resolution;
  const what = typeof decision === "string" ? words(decision) : received === true ? t("Received") : t("Answered");
  const isForSome = received === undefined && Array.isArray(units) && units.length < unitIdsOf(row).length;
  return `✓ ${what}${isForSome ? ` for ${unitList(units)}` : ""}, by ${row.resolvedBy === me.name ? "you" : row.resolvedBy}`;
}

export class Card {
  endedAt = null;
  #row;
  #shape;
  #draft = {};
  #scanned = [];
  #title = h("h2", { id: uniqueId() });
  #about = h("p.about");
  #holder = h("p.holder");
  #body = h(".body.stack");
  #answers = h(".answers.row");
  #error = h("p.error", { role: "alert" });
  #outcome = h("p.outcome");
  #claim;

  constructor(row) {
    const onProblem = this.#show;
    this.#claim = action(t("Claim"), () => this.#act(this.#row.claimedBy ? "release" : "claim"), "quiet.claim", {
      onProblem,
    });
    this.element = h(
      "article.card.work",
      { "aria-labelledby": this.#title.id },
      h("header", this.#about, this.#holder),
      this.#title,
      h(".below", this.#body, this.#outcome),
    );
    this.update(row);
    this.reshape();
  }

  update(row) {
    this.#row = row;
    this.endedAt = null;
    const { priority, claimedBy, claimedUntil, metadata } = row;
    this.element.classList.remove("ended");
    this.element.classList.toggle("urgent", priority === 1);
    this.element.classList.toggle("still-active", isAcknowledgedAlarm(row));
    const place = [metadata.lineId, row.role].filter((each) => typeof each === "string");
    redraw(this.#about, [priority, place, waitingSince(row), this.#scanned], () => [
      this.#scanned.length > 0 && badge(t("Scanned {units}", { units: unitList(this.#scanned) }), "scanned"),
      priority === 1 && badge(t("Urgent"), "bad"),
      isAcknowledgedAlarm(row) && badge(t("Still active"), "warn"),
      h(
        "span",
        tParts("Waiting {time}", { time: since(waitingSince(row)) }),
        place.map((each) => ` · ${each}`),
      ),
    ]);
    redraw(
      this.#holder,
      [claimedBy, claimedUntil],
      () =>
        claimedBy &&
        (claimedBy === me.name
          ? tParts("You hold this for {time}", { time: since(claimedUntil) })
          : tParts("{name} holds this for {time}", { name: claimedBy, time: since(claimedUntil) })),
    );
    this.#claim.textContent = claimedBy && (claimedBy === me.name || me.isAdmin) ? t("Release") : t("Claim");
    this.#lock();
  }

  /** Where an answer can be for some units, it is for those scanned in a row. No units take the mark away. */
  markScanned(unitIds) {
    if (!unitIds.length && !this.#scanned.length) return;
    const chosen = this.#scanned.length ? (this.#draft.units ?? unitIdsOf(this.#row)) : [];
    this.#scanned = unitIds;
    this.element.classList.toggle("scanned", unitIds.length > 0);
    this.update(this.#row);
    if (!unitIds.length || !this.element.querySelector(".unit-picker")) return;
    this.#draft.units = [...new Set([...chosen, ...unitIds])];
    this.#shape = undefined;
    this.reshape();
  }

  /** `row` is how it ended, if that is known. */
  end(row) {
    this.endedAt ??= performance.now();
    this.element.classList.add("ended");
    this.#outcome.textContent = epitaph(row);
  }

  get isStale() {
    return !this.endedAt && (this.#shape !== shapeOf(this.#row) || this.#title.textContent !== this.#text);
  }

  reshape() {
    this.#title.textContent = this.#text;
    if (this.#shape === shapeOf(this.#row)) return;
    if (this.#shape) land(this.element); // a unit can join without changing the card's size
    this.#shape = shapeOf(this.#row);
    const { summary, fields, buttons, aside, extras } = answersFor(this.#row, {
      resolve: (resolution) => this.#act("resolve", { resolution }),
      typed: () => values(this.element).resolution ?? {},
      latest: () => this.#row,
      onProblem: this.#show,
      draft: this.#draft,
    });
    const details = button(t("Details"), () => showDetails(this.#row, this.#act), "quiet");
    fill(
      this.#body,
      summary,
      fields && fields.length !== 0 && h(".fields", fields),
      h(".row.spread", fill(this.#answers, buttons), h(".row.asides", aside, this.#claim, details)),
      extras,
      this.#error,
    );
    this.#lock();
  }

  get #text() {
    return titleOf(this.#row);
  }

  #lock() {
    const heldByAnother = Boolean(this.#row.claimedBy) && this.#row.claimedBy !== me.name;
    for (const answer of this.#answers.children) lock(answer, heldByAnother);
    lock(this.#claim, heldByAnother && !me.isAdmin);
  }

  #show = (problem) => (this.#error.textContent = showErrors(this.element, problem));

  #act = async (verb, body) => {
    const row = await rows.post(path`/api/escalations/${this.#row.id}/${verb}`, body);
    this.#show(null);
    learn(row);
  };
}
