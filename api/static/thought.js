// A thought's page: follows it while it is open, and shares it.

import { keepFresh } from "./refresh.js";
import "./share.js";

await keepFresh("thought");
