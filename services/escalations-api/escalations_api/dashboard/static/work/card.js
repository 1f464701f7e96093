// One row on the tablet. Its size changes only in `reshape()`, which the list calls when nobody is touching
// it.

import { path, rows } from "../lib/api.js";
import { action, button, lock } from "../lib/buttons.js";
import { fill, h, redraw, uniqueId } from "../lib/dom.js";
import { showErrors, values } from "../lib/forms.js";
import { t, tParts } from "../lib/i18n.js";
import { toJson } from "../lib/json.js";
import { isCalledIn } from "../lib/ladder.js";
import { me } from "../lib/me.js";
import { learn } from "../lib/my-rows.js";
import { badge } from "../lib/parts.js";
import { isAcknowledgedAlarm, titleOf, waitingSince } from "../lib/row-kinds.js";
import { land } from "../lib/steady.js";
import { since } from "../lib/time.js";
import { answersFor } from "./answers.js";
import { showDetails } from "./details.js";
import { ending } from "./ending.js";
import { answer, isMissed, markMissed } from "./outcomes.js";
import { ladderProgress } from "./ladder-progress.js";
import { facetsShown } from "./raised.js";
import { mayTakeOver } from "./take-over.js";
import { unitIdsOf, unitList } from "./units.js";

// A tap this soon after somebody else has answered was meant as an answer.
const TOO_LATE_MS = 1500;

const shapeOf = (row) => toJson([row.metadata.decisions, row.formSchema, facetsShown(row)]);

export class Card {
  endedAt = null;
  #row;
  #shape;
  #draft = {};
  #scanned = [];
  #title = h("h2", { id: uniqueId() });
  #about = h("p.about");
  #holder = h("p.holder");
  #ladder = h("p.ladder");
  #body = h(".body.stack");
  #answers = h(".answers.row");
  #error = h("p.error", { role: "alert" });
  #outcome = h("p.outcome");
  #claim;
  #closedAt;
  #end;

  constructor(row) {
    const onProblem = this.#show;
    this.#claim = action(t("Claim"), this.#changeClaim, "quiet.claim", {
      onProblem,
    });
    this.element = h(
      "article.card.work",
      { "aria-labelledby": this.#title.id },
      h("header", this.#about, this.#holder),
      this.#title,
      this.#ladder,
      h(".below", this.#body, this.#outcome),
    );
    this.#outcome.addEventListener("pointerup", () => {
      if (performance.now() - this.#closedAt < TOO_LATE_MS) this.#missIfBeaten();
    });
    this.update(row);
    this.reshape();
  }

  update(row) {
    this.#row = row;
    this.endedAt = null;
    const { priority, claimedBy, claimedUntil, metadata } = row;
    this.element.classList.remove("ended", "saved", "missed");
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
    redraw(this.#ladder, [row.ladder, row.nextStepAt], () => ladderProgress(row));
    this.#claim.textContent = claimedBy === me.name ? t("Release") : mayTakeOver(row) ? t("Take over") : t("Claim");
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
    const [missed, wasOpen] = [isMissed(this.#row.id), !this.endedAt];
    const saved = row?.outcome === "saved";
    // The time for reading the outcome counts from when it is known.
    if (wasOpen || (this.#end?.outcome === "saved" && !saved)) this.endedAt = performance.now();
    if (wasOpen) this.#closedAt = this.endedAt;
    this.#end = row;
    this.element.classList.add("ended");
    this.element.classList.toggle("saved", saved && !missed);
    this.element.classList.toggle("missed", missed);
    redraw(this.#outcome, [row?.status, row?.outcome, missed], () => ending(row, missed));
    // Half of a two-tap answer is lost too.
    if (wasOpen && this.#answers.querySelector(".armed")) this.#missIfBeaten();
  }

  #missIfBeaten() {
    if (this.#end && this.#end.resolvedBy !== me.name && !isMissed(this.#row.id)) markMissed(this.#end);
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
      resolve: async (resolution) => {
        await answer(this.#row, resolution);
        this.#show(null);
      },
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
    for (const answer of this.#answers.children) lock(answer, heldByAnother && !isCalledIn(this.#row));
    lock(this.#claim, heldByAnother && !mayTakeOver(this.#row));
  }

  #show = (problem) => (this.#error.textContent = showErrors(this.element, problem));

  #changeClaim = () => {
    const { claimedBy } = this.#row;
    return mayTakeOver(this.#row) ? this.#act("take-over", { claimedBy }) : this.#act(claimedBy ? "release" : "claim");
  };

  #act = async (verb, body) => {
    const row = await rows.post(path`/api/escalations/${this.#row.id}/${verb}`, body);
    this.#show(null);
    learn(row);
  };
}
