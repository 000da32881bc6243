// The "What to buy" view is the shared one.

import { QUESTIONS } from "../shared/questions.js";

export const buy = QUESTIONS.buy;
