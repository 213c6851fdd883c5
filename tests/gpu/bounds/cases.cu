// Small kernels with one bad access each, and a correct twin of each. It prints a line of JSON for
// each case, and stops when one ruins the context.
//
//     cases bugs|twins            lists the cases
//     cases bugs|twins CASE...    runs them
#include <algorithm>

#include "choices.cuh"
#include "company.cuh"
#include "crowds.cuh"
#include "idioms.cuh"

int main(int count, char **arguments)
{
    Cases cases;

    if (count < 2)
        return 2;

    bool bug = arguments[1] == std::string("bugs");

    add_spaces(cases);
    add_origins<Write>(cases);
    add_origins<Read>(cases);
    add_choices<Write>(cases);
    add_choices<Read>(cases);
    add_crowds<Write>(cases);
    add_crowds<Read>(cases);
    add_companies(cases);
    add_idioms(cases);
    for (const Case &each : cases) {
        if (count == 2 && (each.has_bug || !bug))
            puts(each.name.c_str());
    }
    for (int i = 2; i < count; i++) {
        auto found = std::find_if(cases.begin(), cases.end(),
                                  [&](const Case &each) { return each.name == arguments[i]; });

        if (found == cases.end())
            return 2;

        Trial trial(bug); // which loads the module, however long that takes

        alarm(CASE_SECONDS);
        found->run(trial);
        if (!trial.report(arguments[i]))
            break;
        alarm(0);
    }
    return 0;
}
