// A decision's page: follows it until it has its result.

import { keepFresh } from "./refresh.js";

await keepFresh("decision");
