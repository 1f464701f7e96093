import { fill, page } from "../lib/dom.js";
import { tabs } from "../lib/parts.js";
import { scriptList } from "../scripts/list.js";
import { mailList } from "../scripts/mail.js";
import { hostList, secretList, templateList } from "../scripts/named.js";

const views = {
  Scripts: scriptList,
  "Email templates": templateList,
  Secrets: secretList,
  "Allowed hosts": hostList,
  "Mail queue": mailList,
};

fill(page, tabs(views, "tab"));
