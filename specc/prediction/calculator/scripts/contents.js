// What a page holds beside its graph. Python writes it, and this file only gives it types.
// Every text is plain, but `backticks` mark a name in a sentence. JSON has no NaN, so a gap is null.

/**
 * @typedef {string} Output The name of one of the graph's outputs.
 * @typedef {number | string | null} Value An input's value: a number, a category or a gap.
 */

/**
 * @typedef {object} Contents
 * @property {string} title
 * @property {string} description May be empty.
 * @property {Input[]} inputs
 * @property {Derived[]} derived
 * @property {Target[]} targets
 * @property {[string, string][]} facts Terms and their texts, such as the data's size and the run's id.
 * @property {string[]} missing The study's own marks for a missing value.
 * @property {Check} check
 * @property {Input[]} optional Columns that only filters read. They have no field, but pasted rows may hold them.
 * @property {boolean} decimal_comma Whether the study's file has one.
 * @property {boolean} prefixed Whether saved columns begin with their target's name, as in a run with several.
 * @property {Label[]} labels Those that the spec gives.
 */

/**
 * @typedef {object} Input
 * @property {string} name The graph reads it under this name.
 * @property {string} label
 * @property {string | null} unit
 * @property {string[]} aliases Other headers that pasted rows may give it.
 * @property {"number" | "text"} type How the graph takes it.
 * @property {[number, number] | null} range The least and the most that were tested.
 * @property {boolean} whole Whether all tested values are whole numbers.
 * @property {Category[] | null} categories If given, the field is a list. Their values have the input's type.
 * @property {boolean} exact Whether other spellings of a category are other categories.
 * @property {Value} start
 * @property {boolean} date Whether its numbers are days since 1970, which are typed and shown as dates.
 * @property {boolean} fill_down Whether an empty pasted cell repeats the one above.
 */

/**
 * @typedef {object} Category
 * @property {number | string} value
 * @property {string} label
 */

/**
 * @typedef {object} Derived
 * @property {string} name
 * @property {string} label
 * @property {string | null} unit
 * @property {string} definition Its expression, or the model that predicts it.
 * @property {Output} output
 * @property {string[] | null} texts If given, the output is a position in them.
 * @property {boolean} date
 */

/**
 * @typedef {object} Target
 * @property {string} name
 * @property {string} label
 * @property {string | null} unit
 * @property {Answer} model
 * @property {Answer[]} formulas Shown beside the model.
 * @property {number} level Of the interval, such as 0.9.
 * @property {string | null} no_interval Why a regression has none.
 * @property {Category[] | null} classes
 * @property {{positive: number, value: number, origin: string} | null} threshold `positive` is a position in `classes`.
 * @property {{label: string, unit: string | null, x: number[], y: string} | null} curve `label` names x.
 * @property {string[]} remarks Whole sentences on the model and its score.
 * @property {Reason[]} reasons Why a row is out of domain or fails a filter, in the order of `specc predict`.
 * @property {string | null} doubt Says that the model did no better than one without inputs.
 * @property {string[]} unused The inputs that its model does not read.
 */

/**
 * What one model or formula says of a target.
 * @typedef {object} Answer
 * @property {string} name
 * @property {string} label
 * @property {string} description Its kind in words, or a formula's expression. May be empty.
 * @property {Score | null} score
 * @property {Output} predicted A number, a curve's points, or a position in `classes`.
 * @property {Output | null} lower
 * @property {Output | null} upper
 * @property {Output | null} scores One for each of `classes`.
 * @property {Reason[]} refusals Where one holds, the page shows it and none of this answer's numbers.
 */

/** Texts, and pairs of a tag and its content. @typedef {(string | ["i" | "b" | "sub" | "sup", Markup])[]} Markup */

/**
 * @typedef {object} Label
 * @property {string} text As every `label` has it, such as `f_c (MPa)`.
 * @property {Markup} markup
 * @property {boolean} has_unit Whether it shows its column's unit already.
 */

/**
 * @typedef {object} Score
 * @property {string} metric As it is shown, such as `RMSE`.
 * @property {string | null} unit
 * @property {number} value On the test rows.
 * @property {number | null} low
 * @property {number | null} high
 * @property {number} level Of `low` and `high`, such as 0.95.
 */

/**
 * @typedef {object} Reason
 * @property {string} text As `specc predict` words it.
 * @property {Output} output
 * @property {number} at The reason holds where the output is 1 at this position.
 * @property {string[]} needs The optional columns without which it cannot be tested.
 */

/**
 * Rows with what specc itself predicts. A number passes within `relative * |expected| + absolute`.
 * @typedef {object} Check
 * @property {Record<string, Value[]>} rows A column for each input.
 * @property {Expected[]} expected
 */

/**
 * @typedef {object} Expected
 * @property {Output} output
 * @property {((number | null)[] | null)[]} values A vector for each row. A row that is null is not compared.
 * @property {number} relative
 * @property {number} absolute
 */
