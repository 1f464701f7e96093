import { fill, page } from "../lib/dom.js";
import { address, tabs } from "../lib/parts.js";
import { auditList } from "../setup/audit.js";
import { erpSetup } from "../setup/erp.js";
import { lineList } from "../setup/lines.js";
import { peopleList, roleList } from "../setup/people.js";
import { siteList } from "../setup/shifts.js";
import { signOnSetup } from "../setup/sign-on.js";
import { startList } from "../setup/start.js";
import { tabletList } from "../setup/tablets.js";
import { workcenterList } from "../setup/workcenters.js";

const views = {
  Start: startList,
  ERP: erpSetup,
  Workcenters: workcenterList,
  Lines: lineList,
  Shifts: siteList,
  People: peopleList,
  "Sign-on": signOnSetup,
  Tablets: tabletList,
  Roles: roleList,
  Audit: auditList,
};

// Another address of the ERP tab.
if (address.get("tab") === "plex") address.set({ tab: "erp" });
fill(page, tabs(views, "tab"));
