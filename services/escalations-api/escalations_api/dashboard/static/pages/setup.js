import { fill, page } from "../lib/dom.js";
import { tabs } from "../lib/parts.js";
import { auditList } from "../setup/audit.js";
import { lineList } from "../setup/lines.js";
import { peopleList, roleList } from "../setup/people.js";
import { plexSetup } from "../setup/plex.js";
import { startList } from "../setup/start.js";
import { workcenterList } from "../setup/workcenters.js";

const views = {
  Start: startList,
  Plex: plexSetup,
  Workcenters: workcenterList,
  Lines: lineList,
  People: peopleList,
  Roles: roleList,
  Audit: auditList,
};

fill(page, tabs(views, "tab"));
