// What scripts know by name: email templates, secrets and allowed hosts.

import { hooks, path, Problem } from "../lib/api.js";
import { button } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { field } from "../lib/forms.js";
import { empty } from "../lib/parts.js";
import { pagedTable } from "../lib/tables.js";
import { when } from "../lib/time.js";
import { codeField } from "../office/code-field.js";
import { edit } from "../office/editing.js";
import { deleteButton, intro, more, opener } from "../office/parts.js";
import { nameTaken, versioned } from "../office/versions.js";

const SLUG = "Letters, digits, dots and dashes, with no spaces.";

function namedList({
  noun,
  route,
  about,
  next,
  nameLabel = "Name",
  nameHint = SLUG,
  column,
  fields,
  withoutIt,
  wide,
}) {
  const routeOf = (name) => route + path`/${name}`;

  function open(record = {}) {
    async function save({ name = record.name, ...body }) {
      // The name becomes a step of the API's path, where this would only give "not found".
      if (/\/|^\.+$/.test(name)) throw Problem.at("name", `This is not a ${nameLabel.toLowerCase()}. Write it as described here.`);
      await versioned(hooks, routeOf(name), record, { taken: nameTaken("name", name) }).put(body);
      list.refresh();
    }
    const name = !record.name && field("name", nameLabel, { required: true, hint: nameHint });
    edit(record.name ?? `Add ${noun}`, [name, fields(record)], "Save", save, { wide });
  }

  const columns = [
    // Saving replaces the whole record, so it is read again: the list may be hours old.
    [nameLabel, ({ name }) => opener(name, () => hooks.get(routeOf(name)).then(open))],
    column,
    ["Changed", ({ updatedAt }) => when(updatedAt)],
    [
      "Actions",
      (each) => deleteButton(each.name, withoutIt, () => versioned(hooks, routeOf(each.name), each).delete().then(list.refresh)),
      "actions",
    ],
  ];
  const list = pagedTable(columns, (paging) => hooks.get(route, paging), empty(`No ${noun}s yet`, next));
  return [
    intro(
      about,
      button(`Add ${noun}`, () => open(), "primary"),
    ),
    list,
  ];
}

export const templateList = () =>
  namedList({
    noun: "template",
    route: "/api/email-templates",
    about: "What scripts send by email, with the values that they fill in.",
    next: 'Add one, and send it from a script with email.sendWithTemplate("name", data, { to }).',
    column: ["Subject", ({ subject }) => subject],
    fields: ({ subject, text, html }) => [
      field("subject", "Subject", {
        value: subject,
        required: true,
        hint: "Here and below, {{quantity}} or {{details.workcenter}} is filled in from the script's data.",
      }),
      field("text", "Text", { type: "code", value: text }),
      more(
        "An HTML version",
        codeField("html", "HTML", { value: html, hint: "Values are escaped here." }),
        Boolean(html),
      ),
    ],
    withoutIt: "It cannot be deleted while a script in use names it. Any other script that sends it will fail.",
    wide: true,
  });

export const secretList = () =>
  namedList({
    noun: "secret",
    route: "/api/secrets",
    about:
      "Keys and passwords for scripts. They are stored encrypted, never shown again, and masked in executions.",
    next: 'Add one, and read it in a script with secrets.get("name").',
    column: ["In a script", ({ name }) => h("code", `secrets.get("${name}")`)],
    fields: ({ name }) =>
      field("value", name ? "New value" : "Value", {
        type: "textarea", // a password's field would turn the line breaks of a key into spaces
        class: "masked",
        spellcheck: "false",
        autocomplete: "off",
        autocapitalize: "none",
        required: true,
        hint: "At least 6 characters. It may have several lines.",
      }),
    withoutIt: "It cannot be deleted while a script in use names it. Any other script that reads it will fail.",
  });

export const hostList = () =>
  namedList({
    noun: "host",
    route: "/api/allowed-hosts",
    about: "Scripts can call these hosts over HTTP, and no others.",
    next: "Add one before a script calls it with http.get or http.post.",
    nameLabel: "Host",
    nameHint: "mes.example.com for any port, or mes.example.com:8443 for one. Subdomains are not included.",
    column: ["Note", ({ note }) => note],
    fields: ({ note }) => field("note", "Note", { value: note }),
    withoutIt: "A script that calls it will fail.",
  });
